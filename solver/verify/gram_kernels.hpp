// The kernel behind solver/verify/gram_errors.hpp.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream::kernels {

/// Entry (s, j) becomes the entry of ZᴴZ − I that is largest, or not a number, among the rows s, s + stripes, ...
template <Scalar T>
struct FoldGram {
  View<T> gram;
  Index offset;
  Index stripes;
  EIGENSTREAM_PORTABLE void operator()(Index stripe, Index j, Index /*k*/) const {
    T worst{0};
    for (Index i = stripe; i < gram.rows; i += stripes) {
      const T error = gram(i, j) - T{static_cast<Real<T>>(offset + i == j)};
      if (abs2(worst) >= 0 && !(abs2(error) <= abs2(worst))) worst = error;
    }
    gram(stripe, j) = worst;
  }
};

}  // namespace eigenstream::kernels
