// The values that options take, from text. Each parser throws a usage error that quotes the text and shows a good one.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ooc/core/quantities.hpp"
#include "ooc/core/view.hpp"

namespace eigenstream {

/// A whole number of either sign.
Index parse_integer(std::string_view text);

/// Bytes per second, from a size with or without "/s".
double parse_rate(std::string_view text);

/// Seconds, from "90s", "30m", "1.5h", "2d" or a bare number of `bare_unit` seconds.
double parse_duration(std::string_view text, double bare_unit = 1);

/// A duration, or infinity from "never".
double parse_period(std::string_view text);

/// A finite number above zero.
double parse_positive(std::string_view text);

/// "I:J" with 0 ≤ I < J.
Range parse_range(std::string_view text);

/// "LO:HI" with LO < HI; either may be infinite.
std::pair<double, double> parse_interval(std::string_view text);

/// The candidate that the fewest edits turn `name` into. There is at least one.
std::string_view nearest_name(std::string_view name, const std::vector<std::string_view>& candidates);

/// "0.42 s", "3 min 05 s" or "2 h 10 min".
std::string format_seconds(double seconds);

}  // namespace eigenstream
