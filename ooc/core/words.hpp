// The small pieces of text that headers, names and options are made of.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// Removes the first run of characters that are not blank from `text`. Empty when there is none.
constexpr std::string_view take_word(std::string_view& text) {
  std::size_t begin = 0;
  while (begin < text.size() && is_blank(text[begin])) ++begin;
  std::size_t end = begin;
  while (end < text.size() && !is_blank(text[end])) ++end;
  const std::string_view word = text.substr(begin, end - begin);
  text.remove_prefix(end);
  return word;
}

std::string to_lower(std::string_view text);
std::vector<std::string_view> split_at(std::string_view text, char separator);

/// A piece of a user's file for a message: in quotes, shortened, and with nothing that a terminal would obey.
std::string quote(std::string_view text);

/// Decimal digits and nothing else, within the range of an Index.
std::optional<Index> parse_count(std::string_view text);

/// "5000x300", or "5000" for a square. Empty if it is neither.
std::vector<Index> parse_dimensions(std::string_view text);

}  // namespace eigenstream
