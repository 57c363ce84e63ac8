// Counts, sizes and choices as users write them. Each parser throws a usage error that quotes the text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

/// A number without sign or exponent, and the unit after it in lower case.
std::pair<std::optional<double>, std::string> split_quantity(std::string_view text);

/// A whole number, `least` or more.
Index parse_whole(std::string_view text, Index least);

/// Bytes, from "8GiB", "1.5 GB" or Slurm's "8G", which is binary.
Index parse_size(std::string_view text);

/// "0,1,1".
std::vector<int> parse_ids(std::string_view text);

/// The place of `text` among choices written as "a|b|c".
std::size_t parse_choice(std::string_view text, std::string_view choices);

}  // namespace eigenstream
