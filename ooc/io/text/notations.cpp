#include "ooc/io/text/notations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

std::string_view strip(std::string_view text, std::string_view before, std::string_view after) {
  text.remove_prefix(std::min(text.find_first_not_of(before), text.size()));
  return text.substr(0, text.find_last_not_of(after) + 1);
}

/// As NumPy, MATLAB, R and Julia write them, or a piece of the "(re,im)" of Fortran and C++.
bool is_complex_text(std::string_view cell) {
  std::string_view text = strip(cell, "(", ")");
  const bool opens = cell.starts_with('(');
  const bool closes = cell.ends_with(')');
  double part = 0;
  if (!take_number(text, part)) return false;
  if (text.empty() || text == ",") return opens != closes;
  if (text.starts_with(',')) return opens && closes && text.size() != 4 && parse_number(text.substr(1));
  const bool two_parts = (text.starts_with('+') || text.starts_with('-')) && take_number(text, part);
  return (two_parts || cell.find('.') != std::string_view::npos) && (text == "i" || text == "j" || text == "im");
}

/// R's "[1,]" is a label.
bool is_in_braces(std::string_view cell) {
  return cell.find_first_of("{}[]") != std::string_view::npos && !cell.ends_with(",]") &&
         parse_number(strip(cell, "{[ ", "}],; "));
}

/// What follows a first number that has a decimal point. Dates and ranges such as 10-20 have none.
std::string_view after_fraction(std::string_view cell) {
  std::string_view rest = cell;
  double value = 0;
  return take_number(rest, value) && cell.find('.') < cell.size() - rest.size() ? rest : std::string_view();
}

bool lacks_exponent_letter(std::string_view cell) {
  const std::string_view rest = after_fraction(cell);
  return rest.size() == 4 && (rest.front() == '+' || rest.front() == '-') && parse_count(rest.substr(1));
}

bool has_touching_fields(std::string_view cell) {
  const std::string_view rest = after_fraction(cell);
  if (rest.find('.') == std::string_view::npos ||
      rest.find_first_not_of("0123456789.+-eEdD") != std::string_view::npos) {
    return false;
  }
  // More digits lie between the points of two fields than in a date, a version or a group of thousands.
  return rest.front() != '.' || cell.size() - rest.size() - cell.find('.') > 4;
}

/// With thousands separators, a currency, a percent sign, or a sign as accountants and typesetters write it.
bool is_formatted(std::string_view cell) {
  constexpr std::array<std::string_view, 8> marks{"\u00a0", "\u202f", "\u2009", "\u2019",
                                                  "\u2212", "\u20ac", "\u00a3", "\u00a5"};
  std::string plain(cell);
  for (const std::string_view mark : marks) {
    for (auto at = plain.find(mark); at != std::string::npos; at = plain.find(mark, at)) {
      plain[at] = ' ';
      plain.erase(at + 1, mark.size() - 1);
    }
  }
  std::string_view text = strip(plain, "+-($ ", "-)%$ ");
  if (parse_number(text) && text.find_first_of(decimal_digits) != std::string_view::npos) return true;
  for (char separator = 0;;) {
    const auto digits = std::min(text.find_first_not_of(decimal_digits), text.size());
    if (digits == 0) return false;
    if (digits == text.size()) return digits == 3 || separator == '.' || separator == ',';
    const bool lakhs = digits == 2 && separator == ',';
    if (separator != 0 && digits != 3 && !lakhs) return false;
    separator = text[digits];
    if (std::string_view("., '").find(separator) == std::string_view::npos) return false;
    text.remove_prefix(digits + 1);
  }
}

}  // namespace

Error Notation::error(const std::string& name, Index line, Index column, std::string_view cell) const {
  return line_error(name, line, fmt::format("cell {}, {}, {}", column + 1, quote(cell), what), std::string(fix));
}

std::optional<Notation> unread_notation(std::string_view cell) {
  if (is_complex_text(cell)) {
    return Notation{"shows that the file holds complex numbers, and tables hold real numbers only",
                    "save the matrix as .npy, HDF5 or Matrix Market"};
  }
  if (is_in_braces(cell)) {
    return Notation{"has the braces or brackets of a list in Mathematica, Python or MATLAB",
                    "export the matrix as CSV or Matrix Market"};
  }
  if (lacks_exponent_letter(cell)) {
    return Notation{"has an exponent without its E, as Fortran writes one of three digits",
                    "write the numbers with a format such as ES25.16E3"};
  }
  if (has_touching_fields(cell)) {
    return Notation{"is several numbers in fixed-width Fortran fields that touch",
                    "write a blank between them, with a format such as (*(1X,ES24.16E3))"};
  }
  if (cell.find("****") != std::string_view::npos &&
      cell.find_first_not_of("0123456789.+-*") == std::string_view::npos) {
    return Notation{"is a number that overflowed its fixed-width Fortran field", "write it with a wider format"};
  }
  constexpr std::size_t longest_formatted = 64;
  if (cell.size() <= longest_formatted && is_formatted(cell)) {
    return Notation{"is a number with thousands separators, a currency or other formatting",
                    "save plain numbers such as -1234.5, or give --label-columns or --header-lines if it is a name"};
  }
  return std::nullopt;
}

}  // namespace eigenstream
