#include "ooc/core/units.hpp"

#include <fmt/core.h>

#include <array>

#include "ooc/core/view.hpp"

namespace eigenstream {

std::string format_bytes(Index bytes) {
  if (bytes < kibibyte) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / kibibyte;
  std::size_t unit = 0;
  for (; value >= kibibyte; ++unit) value /= kibibyte;
  const int decimals = static_cast<int>(value < 10) + static_cast<int>(value < 100);
  return fmt::format("{:.{}f} {}", value, decimals, units.at(unit));
}

std::string format_size_option(Index bytes) { return fmt::format("{}MiB", ceil_div(bytes, mebibyte)); }

}  // namespace eigenstream
