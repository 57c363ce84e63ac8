// The one format in which all three reductions store their Householder reflectors.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream {

/// Where the reflectors of a reduction to bandwidth `shift` lie. Column j holds a chain of them, end to end: link l
/// starts at row j + shift + l·length. The `shift` columns of a sweep end their links at the same rows.
struct ReflectorShape {
  Index n = 0;
  Index shift = 0;
  Index length = 0;  ///< the bandwidth before the reduction; n for the dense matrix, whose chains have one link

  EIGENSTREAM_PORTABLE Index pivot(Index column, Index link) const { return column + shift + link * length; }
  EIGENSTREAM_PORTABLE Index end(Index column, Index link) const {
    return length >= n ? n : std::min(n, round_down(column, shift) + shift + (link + 1) * length);
  }
};

/// Some columns of reflectors on the device. Each link is stored as its vector, with tau in place of the leading 1.
template <Scalar T>
struct StoredReflectors {
  ReflectorShape shape;
  Range cols;
  View<const T> packed;  ///< from the first column's first pivot down

  StoredReflectors part(Range some) const {
    return {shape, some, packed({some.begin - cols.begin, packed.rows}, some - cols.begin)};
  }

  /// The links of the first column's chain, which is the longest.
  Index links() const { return ceil_div(shape.n - shape.pivot(cols.begin, 0), shape.length); }

  /// Both are zero for a reflector that does not exist, which makes it the identity.
  EIGENSTREAM_PORTABLE T tau(Index column, Index link) const {
    const Index pivot = shape.pivot(column, link);
    return cols.contains(column) && pivot < shape.n ? at(pivot, column) : T{0};
  }
  EIGENSTREAM_PORTABLE T entry(Index row, Index column, Index link) const {
    const Index pivot = shape.pivot(column, link);
    const Range rows{pivot, shape.end(column, link)};
    if (!cols.contains(column) || !rows.contains(row)) return T{0};
    return row == pivot ? T{1} : at(row, column);
  }

  EIGENSTREAM_PORTABLE T at(Index row, Index column) const {
    return packed(row - shape.pivot(cols.begin, 0), column - cols.begin);
  }
};

}  // namespace eigenstream
