// Decimal numbers as C, Fortran and spreadsheets print them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace eigenstream {

/// Removes the number that `text` begins with, correctly rounded. A leading plus and D exponents are allowed; "nan"
/// and "inf" are numbers. With no number there, returns false and leaves `text` alone.
bool take_number(std::string_view& text, double& value, char decimal_point = '.');

/// Removes numbers, each with the `delimiter` that directly follows it, for as long as there are such.
void take_numbers(std::string_view& text, char delimiter, char decimal_point, std::vector<double>& numbers);

/// The whole of `text` as a number.
inline std::optional<double> parse_number(std::string_view text, char decimal_point = '.') {
  double value = 0;
  return take_number(text, value, decimal_point) && text.empty() ? std::optional(value) : std::nullopt;
}

}  // namespace eigenstream
