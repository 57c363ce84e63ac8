// The kernels of the sparse product for a block. Its vectors are interleaved in groups of four, so that an entry of
// the matrix is read once for all four, and finds their entries side by side.
#pragma once

#include "solver/sparse/row_kernels.hpp"

namespace eigenstream::sparse {

constexpr int group_width = 4;

/// One row of a group.
template <Scalar T>
struct alignas(16) Group {
  T parts[group_width];

  EIGENSTREAM_PORTABLE Group& operator+=(const Group& other) {
    for (int k = 0; k < group_width; ++k) parts[k] += other.parts[k];
    return *this;
  }
  EIGENSTREAM_PORTABLE friend Group operator*(T factor, Group group) {
    for (T& part : group.parts) part = factor * part;
    return group;
  }
};

/// With zeros for the columns that `from` lacks.
template <Scalar T>
struct Interleave : AlwaysReady {
  View<const T> from;
  Group<T>* to;

  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    Group<T> group;
    for (int k = 0; k < group_width; ++k) group.parts[k] = k < from.cols ? from(i, k) : T{0};
    to[i] = group;
    return {};
  }
};

/// previous ← gain·(A − centre)·current + keep·previous, from A·current. The last step's goes to `result` instead. All
/// begin at the strip's first row.
template <Scalar T>
struct Recur {
  Real<T> gain;
  Real<T> centre;
  Real<T> keep;
  const Group<T>* current;
  Group<T>* previous;
  View<T> result;

  EIGENSTREAM_PORTABLE Sums operator()(Index i, Group<T> next) const {
    const Group<T> own = current[i];
    const Group<T> kept = keep != 0 ? previous[i] : Group<T>{};
    for (int k = 0; k < group_width; ++k)
      next.parts[k] = gain * (next.parts[k] - centre * own.parts[k]) + keep * kept.parts[k];
    if (result.cols == 0) previous[i] = next;
    for (int k = 0; k < group_width; ++k) {
      if (k < result.cols) result(i, k) = next.parts[k];
    }
    return {};
  }
};

template <Scalar T>
using MultiplyGroup = StripProduct<T, Group<T>, Recur<T>>;

}  // namespace eigenstream::sparse
