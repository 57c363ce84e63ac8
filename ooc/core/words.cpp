#include "ooc/core/words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace eigenstream {

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string quoted = "\"";
  for (const char c : text.substr(0, longest)) {
    quoted += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return quoted + (text.size() > longest ? "...\"" : "\"");
}

std::optional<Index> parse_count(std::string_view text) {
  Index count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || text.front() == '-') return std::nullopt;
  return count;
}

std::vector<Index> parse_dimensions(std::string_view text) {
  std::string lower = to_lower(text);
  std::ranges::replace(lower, ',', 'x');
  std::vector<Index> dimensions;
  for (const std::string_view word : split_at(lower, 'x')) {
    const auto length = parse_count(trim(word));
    if (!length) return {};
    dimensions.push_back(*length);
  }
  if (dimensions.size() == 1) dimensions.push_back(dimensions.front());
  return dimensions;
}

}  // namespace eigenstream
