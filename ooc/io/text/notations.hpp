// Ways of writing numbers that are recognized, so that none passes for a label, and refused by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ooc/core/error.hpp"
#include "ooc/core/scalar.hpp"

namespace eigenstream {

struct Notation {
  std::string_view what;  ///< completes "the cell ..."
  std::string_view fix;

  /// `column` counts from 0.
  Error error(const std::string& name, Index line, Index column, std::string_view cell) const;
};

/// For a cell that is not a plain number: "1,234.5", "(1+2j)", "{0.5", "1.0E-01-2.0E-01" and the like.
std::optional<Notation> unread_notation(std::string_view cell);

}  // namespace eigenstream
