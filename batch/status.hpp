// What became of one item of a batch.
#pragma once

#include <cstdint>

namespace eigenstream::batch {

/// The numbers are stored in status.npy, so they never change. A failed item's results are NaN.
enum class Status : std::int8_t {
  good = 0,
  not_finite = 1,     ///< its input holds NaN or infinity, or does not fit the working type
  singular = 2,       ///< to the working precision
  unconverged = 3,    ///< an iteration reached its limit
  inaccurate = 4,     ///< its result failed the check
  overflow = 5,       ///< its result is beyond the range of the working type
  not_hermitian = 6,  ///< its two triangles disagree
  not_definite = 7,   ///< its overlap matrix has no Cholesky factor
};

/// Completes "item 7 ...".
constexpr const char* describe(Status status) {
  switch (status) {
    case Status::good:
      return "is good";
    case Status::not_finite:
      return "holds NaN, infinity or numbers beyond the working precision's range";
    case Status::singular:
      return "is singular to the working precision";
    case Status::unconverged:
      return "did not converge";
    case Status::inaccurate:
      return "failed the result check";
    case Status::overflow:
      return "has a result that overflows";
    case Status::not_definite:
      return "has an overlap matrix that is not positive definite";
    default:
      return "is not symmetric or Hermitian";
  }
}

}  // namespace eigenstream::batch
