#include "ooc/core/number.hpp"

#include <fast_float/fast_float.h>

#include <bit>
#include <cstdint>
#include <string>

namespace eigenstream {
namespace {

/// Where the number at `first` ends, or `first`. Newer fast_float reports 1e999 and 1e-999, and older does not, but
/// both give the infinity or the zero.
const char* parse(const char* first, const char* last, double& value, char decimal_point) {
  const fast_float::parse_options options(fast_float::chars_format::general, decimal_point);
  const auto [end, error] = fast_float::from_chars_advanced(first, last, value, options);
  return error == std::errc::invalid_argument ? first : end;
}

/// Parses again with the D at `letter` as an E.
[[gnu::noinline]] const char* parse_respelled(const char* first, const char* letter, const char* last, double& value,
                                              char decimal_point) {
  constexpr std::ptrdiff_t longest_exponent = 8;
  thread_local std::string respelled;
  respelled.assign(first, letter + std::min(last - letter, longest_exponent));
  respelled[letter - first] = 'e';
  const char* start = respelled.data();
  return first + (parse(start, start + respelled.size(), value, decimal_point) - start);
}

/// Where the number at `first` ends, or null. The sign is taken here, without a branch: signs follow no pattern, and
/// mispredicting them costs as much as the digits do.
const char* parse_signed(const char* first, const char* last, double& value, char decimal_point) {
  if (first == last) return nullptr;
  const auto negative = static_cast<std::uint64_t>(*first == '-');
  first += negative | static_cast<std::uint64_t>(*first == '+');
  if (first == last || *first == '-') return nullptr;
  double size = 0;
  const char* end = parse(first, last, size, decimal_point);
  if (end == first) return nullptr;
  if (end != last && (*end == 'D' || *end == 'd')) end = parse_respelled(first, end, last, size, decimal_point);
  value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) ^ (negative << 63));
  return end;
}

}  // namespace

[[gnu::flatten]] bool take_number(std::string_view& text, double& value, char decimal_point) {
  const char* end = parse_signed(text.data(), text.data() + text.size(), value, decimal_point);
  if (end != nullptr) text.remove_prefix(end - text.data());
  return end != nullptr;
}

[[gnu::flatten]] void take_numbers(std::string_view& text, char delimiter, char decimal_point,
                                   std::vector<double>& numbers) {
  const char* first = text.data();
  const char* last = first + text.size();
  for (double value = 0;;) {
    const char* end = parse_signed(first, last, value, decimal_point);
    if (end == nullptr || end == last || *end != delimiter) break;
    numbers.push_back(value);
    first = end + 1;
  }
  text = {first, last};
}

}  // namespace eigenstream
