// Copies between single and double precision on a device.
#pragma once

#include "ooc/device/device.hpp"

namespace eigenstream {

/// The start of a buffer's memory, as a matrix of the same shape with entries that are no larger.
inline AnyView reused_for(ScalarType type, AnyView buffer) {
  return {buffer.data, buffer.rows, buffer.cols, buffer.ld, type};
}

/// Both matrices are real, or both complex. They may have the same precision, and do not overlap.
void change_precision(Queue& queue, AnyConstView from, AnyView to);

namespace kernels {

/// A thread takes several rows, so that its loads are under way together.
template <class From, class To>
struct ChangePrecision {
  static constexpr int rows_at_once = 4;
  View<const From> from;
  View<To> to;
  Index stride;

  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    From entries[rows_at_once];
    for (int u = 0; u < rows_at_once; ++u) entries[u] = from(std::min(i + u * stride, to.rows - 1), j);
    for (int u = 0; u < rows_at_once; ++u) {
      if (i + u * stride < to.rows) to(i + u * stride, j) = static_cast<To>(entries[u]);
    }
  }
};

}  // namespace kernels
}  // namespace eigenstream
