// Byte counts as people read them.
#pragma once

#include <string>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

constexpr Index kibibyte = Index{1} << 10;
constexpr Index mebibyte = Index{1} << 20;
constexpr Index gibibyte = Index{1} << 30;

/// Three or four digits and a binary unit: "3.73 GiB".
std::string format_bytes(Index bytes);

/// Rounded up to a value that a size option accepts: "3815MiB".
std::string format_size_option(Index bytes);

}  // namespace eigenstream
