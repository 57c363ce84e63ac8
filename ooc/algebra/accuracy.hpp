// The accuracy that every result must have. docs/accuracy.md explains it.
#pragma once

#include <algorithm>
#include <cmath>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

/// √n·ε: the error, relative to the norm, that rounding alone leaves.
inline double rounding_error(Index n, ScalarType type) { return std::sqrt(static_cast<double>(n)) * epsilon_of(type); }

/// b = 50·√n·ε. With the condition number κ of a pencil's factored matrix, b·κ up to max(b, ∛ε).
inline double accuracy_bound(Index n, ScalarType type, double condition = 1) {
  const double plain = 50 * rounding_error(n, type);
  return std::min(plain * condition, std::max(plain, std::cbrt(epsilon_of(type))));
}

}  // namespace eigenstream
