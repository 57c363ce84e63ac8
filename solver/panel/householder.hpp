// The scalars of a Householder reflector, for the host and for kernels.
#pragma once

#include "ooc/core/scalar.hpp"

namespace eigenstream {

/// H = I − tau·v·vᴴ with v = (1, scale·x), such that Hᴴ·(alpha, x) = (beta, 0) with beta real.
template <Scalar T>
struct Householder {
  T tau;
  T scale;
  Real<T> beta;
};

/// `tail` is ‖x‖². The matrix has been scaled to a norm near 1, so nothing overflows, and a column whose squares
/// underflow is far below rounding error: it is taken for zero.
template <Scalar T>
EIGENSTREAM_PORTABLE Householder<T> make_householder(T alpha, Real<T> tail) {
  using R = Real<T>;
  constexpr R negligible = std::numeric_limits<R>::min() / std::numeric_limits<R>::epsilon();
  const R square = abs2(alpha) + tail;
  if (square < negligible || (tail == 0 && imag(alpha) == 0)) return {T{0}, T{0}, real(alpha)};
  const R beta = -std::copysign(std::sqrt(square), real(alpha));
  return {(T{beta} - alpha) / beta, T{1} / (alpha - T{beta}), beta};
}

}  // namespace eigenstream
