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

/// A group's vectors as ordinary columns, in T's precision or in double.
template <Scalar T>
struct GroupColumns {
  explicit GroupColumns(AnyView view) : data(view.data), ld(view.ld), cols(view.cols), wide(!is_single(view.type)) {}

  void* data;
  Index ld;
  Index cols;
  bool wide;

  /// With zeros for the columns that it lacks.
  EIGENSTREAM_PORTABLE Group<T> row(Index i) const {
    Group<T> group{};
    for (int k = 0; k < group_width; ++k) {
      if (k < cols) group.parts[k] = wide ? scalar_cast<T>(at<Wide<T>>(i, k)) : at<T>(i, k);
    }
    return group;
  }
  EIGENSTREAM_PORTABLE void set_row(Index i, const Group<T>& group) const {
    for (int k = 0; k < group_width; ++k) {
      if (k < cols && wide) at<Wide<T>>(i, k) = scalar_cast<Wide<T>>(group.parts[k]);
      if (k < cols && !wide) at<T>(i, k) = group.parts[k];
    }
  }

 private:
  template <Scalar Stored>
  EIGENSTREAM_PORTABLE Stored& at(Index i, int k) const {
    return static_cast<Stored*>(data)[i + k * ld];
  }
};

template <Scalar T>
struct Interleave : AlwaysReady {
  GroupColumns<T> from;
  Group<T>* to;

  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    to[i] = from.row(i);
    return {};
  }
};

/// next ← gain·(A − centre)·current + keep·previous + source·diag(weights), from A·current. It goes to `result` if that
/// has columns. All begin at the strip's first row, and a term that is null is left out.
template <Scalar T>
struct Recur {
  Real<T> gain;
  Real<T> centre;
  Real<T> keep;
  Real<T> weights[group_width];
  const Group<T>* current;
  const Group<T>* previous;
  const Group<T>* source;
  Group<T>* next;
  GroupColumns<T> result;

  EIGENSTREAM_PORTABLE Sums operator()(Index i, Group<T> sum) const {
    const Group<T> own = centre != 0 ? current[i] : Group<T>{};
    const Group<T> kept = previous != nullptr ? previous[i] : Group<T>{};
    const Group<T> given = source != nullptr ? source[i] : Group<T>{};
    for (int k = 0; k < group_width; ++k)
      sum.parts[k] = gain * (sum.parts[k] - centre * own.parts[k]) + keep * kept.parts[k] + weights[k] * given.parts[k];
    if (result.cols == 0) next[i] = sum;
    result.set_row(i, sum);
    return {};
  }
};

template <Scalar T>
using MultiplyGroup = StripProduct<T, Group<T>, Recur<T>>;

}  // namespace eigenstream::sparse
