#include "solver/load/entries.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"

namespace eigenstream {

void refuse_entry(const MatrixInfo& info, Complex128 entry, Index row, Index col) {
  const bool nan = std::isnan(entry.re) || std::isnan(entry.im);
  throw usage_error(
      fmt::format("{} has {} at row {}, column {} (counting from 0)", info.name, nan ? "NaN" : "Inf", row, col),
      "replace it with a finite value");
}

void require_in_range(const MatrixInfo& info, double largest, ScalarType working_type) {
  constexpr double smallest_single = std::numeric_limits<float>::min() / std::numeric_limits<float>::epsilon();
  if (is_single(working_type) && !is_single(info.type) && largest != 0 &&
      (largest > std::numeric_limits<float>::max() || largest < smallest_single)) {
    throw usage_error(
        fmt::format("the largest entry of {}, {:.3g}, is outside single precision's range", info.name, largest),
        "use --precision double");
  }
}

double allowed_asymmetry(const MatrixInfo& info, ScalarType working_type, double largest) {
  const double epsilon = std::max(epsilon_of(info.type), epsilon_of(working_type));
  return (16 + 2 * std::sqrt(static_cast<double>(info.rows))) * std::max(epsilon * largest, info.rounding);
}

double scale_for(double largest, ScalarType working_type) {
  const bool single = is_single(working_type);
  const Range safe = single ? Range{-10, 24} : Range{-200, 200};
  const int limit = single ? 120 : 1000;
  const int exponent = largest == 0 ? 0 : std::ilogb(largest);
  return safe.contains(exponent) ? 1 : std::ldexp(1.0, -std::clamp(exponent, -limit, limit));
}

}  // namespace eigenstream
