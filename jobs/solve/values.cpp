#include "jobs/solve/values.hpp"

#include <fmt/core.h>

#include <numeric>
#include <optional>

#include "ooc/core/error.hpp"
#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {
namespace {

template <class T>
std::optional<std::pair<T, T>> to_ascending_pair(std::string_view text, std::optional<T> (*parse)(std::string_view)) {
  const auto pieces = split_at(text, ':');
  const auto first = parse(trim(pieces.front()));
  const auto second = parse(trim(pieces.back()));
  if (pieces.size() == 2 && first && second && *first < *second) return std::pair(*first, *second);
  return std::nullopt;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t substituted = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substituted, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

Index parse_integer(std::string_view text) {
  const bool negative = text.starts_with('-');
  const auto count = parse_count(text.substr(negative ? 1 : 0));
  if (!count) throw usage_error(fmt::format("'{}' is not a whole number", text));
  return negative ? -*count : *count;
}

double parse_rate(std::string_view text) {
  if (text.ends_with("/s")) text.remove_suffix(2);
  if (text.ends_with('b') && text != to_lower(text)) {
    throw usage_error(fmt::format("'{}' may mean bits or bytes", text), "give bytes: 100 Gb/s is 12.5GB/s");
  }
  return static_cast<double>(parse_size(text));
}

double parse_duration(std::string_view text, double bare_unit) {
  constexpr double longest = 1e9;
  const std::pair<std::string_view, double> units[] = {{"", bare_unit}, {"s", 1},    {"m", 60},
                                                       {"min", 60},     {"h", 3600}, {"d", 86400}};
  const auto [number, name] = split_quantity(text);
  const auto* unit = std::ranges::find(units, name, [](const auto& entry) { return entry.first; });
  if (!number || unit == std::end(units) || *number * unit->second > longest) {
    throw usage_error(fmt::format("'{}' is not a length of time", text), "write it like 90s, 30m or 4h");
  }
  return *number * unit->second;
}

double parse_period(std::string_view text) { return text == "never" ? HUGE_VAL : parse_duration(text); }

double parse_positive(std::string_view text) {
  const double number = parse_number(text).value_or(0);
  if (!std::isfinite(number) || number <= 0) throw usage_error(fmt::format("'{}' is not a number above 0", text));
  return number;
}

Range parse_range(std::string_view text) {
  const auto ends = to_ascending_pair(text, parse_count);
  if (!ends) {
    throw usage_error(fmt::format("'{}' is not a range I:J with 0 <= I < J", text), "0:10 is the first ten");
  }
  return {ends->first, ends->second};
}

std::pair<double, double> parse_interval(std::string_view text) {
  const auto ends = to_ascending_pair<double>(text, [](std::string_view end) { return parse_number(end); });
  if (!ends) {
    throw usage_error(fmt::format("'{}' is not an interval LO:HI with LO < HI", text), "write it like -1.5:2 or 0:inf");
  }
  return *ends;
}

std::string_view nearest_name(std::string_view name, const std::vector<std::string_view>& candidates) {
  // An abbreviation is nearest to what it abbreviates, however many letters it leaves out.
  return std::ranges::min(candidates, {}, [&](std::string_view candidate) {
    return candidate.starts_with(name) ? 0 : edit_distance(name, candidate);
  });
}

std::string format_seconds(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
  const Index whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace eigenstream
