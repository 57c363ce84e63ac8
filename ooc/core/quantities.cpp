#include "ooc/core/quantities.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ooc/core/error.hpp"
#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {
namespace {

std::optional<double> bytes_per_unit(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const auto power = std::string_view("kmgtp").find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "ib" || rest == "b")) return std::nullopt;
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1));
}

}  // namespace

std::pair<std::optional<double>, std::string> split_quantity(std::string_view text) {
  const auto digits = std::min(text.find_first_not_of("0123456789."), text.size());
  return {parse_number(text.substr(0, digits)), to_lower(trim(text.substr(digits)))};
}

Index parse_whole(std::string_view text, Index least) {
  const auto count = parse_count(text);
  if (!count || *count < least) throw usage_error(fmt::format("'{}' is not a whole number of {} or more", text, least));
  return *count;
}

Index parse_size(std::string_view text) {
  constexpr double largest = 0x1p62;
  const auto [number, name] = split_quantity(text);
  const auto unit = bytes_per_unit(name);
  const double bytes = number && unit ? *number * *unit : 0;
  if (bytes < 1 || bytes > largest) {
    throw usage_error(fmt::format("'{}' is not a size", text), "write it like 512MiB, 8GiB, 1.5GB or 8G");
  }
  return static_cast<Index>(bytes);
}

std::vector<int> parse_ids(std::string_view text) {
  std::vector<int> ids;
  for (const auto piece : split_at(text, ',')) {
    const auto id = parse_count(trim(piece));
    if (!id) throw usage_error(fmt::format("'{}' is not a list of device numbers", text), "write it like 0,1");
    ids.push_back(narrow(*id));
  }
  return ids;
}

std::size_t parse_choice(std::string_view text, std::string_view choices) {
  const auto names = split_at(choices, '|');
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) throw usage_error(fmt::format("'{}' is not one of {}", text, choices));
  return found - names.begin();
}

}  // namespace eigenstream
