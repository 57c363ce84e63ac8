#include "solver/load/entries.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/vector_width.hpp"

namespace eigenstream {
namespace {

/// Adds the numbers `part(j, k)`, which are the real and imaginary parts in column j of a block of this shape.
template <Scalar T, class Part>
void add_sizes(View<const T> shape, const Part& part, EntrySizes& sizes) {
  const Index count = shape.rows * (is_complex<T> ? 2 : 1);
  for (Index j = 0; j < shape.cols; ++j) {
    double largest = 0;
    double squares = 0;
#pragma omp simd reduction(max : largest) reduction(+ : squares)
    for (Index k = 0; k < count; ++k) {
      const double size = std::fabs(part(j, k));
      largest = size > largest ? size : largest;
      squares += size * size;
    }
    sizes = {std::max(sizes.largest, largest), sizes.squares + squares};
  }
}

template <Scalar T>
double part_of(View<const T> a, Index j, Index k) {
  return reinterpret_cast<const Real<T>*>(&a(0, j))[k];
}

}  // namespace

void add_entry_sizes(AnyConstView a, EntrySizes& sizes) {
  dispatch(a.type, [&]<Scalar T>() {
    const auto x = a.as<T>();
    cpu::with_widest_vectors([&]<int>() { add_sizes(x, [x](Index j, Index k) { return part_of(x, j, k); }, sizes); });
  });
}

void add_difference_sizes(AnyConstView a, AnyConstView b, EntrySizes& sizes) {
  dispatch(a.type, [&]<Scalar T>() {
    const auto x = a.as<T>();
    const auto y = b.as<T>();
    cpu::with_widest_vectors(
        [&]<int>() { add_sizes(x, [x, y](Index j, Index k) { return part_of(x, j, k) - part_of(y, j, k); }, sizes); });
  });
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
