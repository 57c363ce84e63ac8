// Kernels that move entries between panels and bands.
#pragma once

#include "ooc/core/stack.hpp"

namespace eigenstream::kernels {

/// band(d, j) ← a(j + d, j), or zero past a's last row.
template <Scalar T>
struct ExtractBand {
  View<const T> a;
  View<T> band;
  EIGENSTREAM_PORTABLE void operator()(Index d, Index j, Index /*k*/) const {
    band(d, j) = j + d < a.rows ? a(j + d, j) : T{0};
  }
};

/// Swaps the two halves of each run of 2·width columns.
template <Scalar T>
struct SwapPanels {
  View<const T> from;
  View<T> to;
  Index width;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index pair) const {
    const Index first = 2 * pair * width + j;
    to(i, first) = from(i, first + width);
    to(i, first + width) = from(i, first);
  }
};

}  // namespace eigenstream::kernels
