// Kernels that take a block from a level's children up to its nodes: the adjoints of those in tree_kernels.hpp.
#pragma once

#include "solver/tree/tree_kernels.hpp"

namespace eigenstream::kernels {

/// A chain of deflating rotations, on column j.
template <Scalar T>
struct RedoRotations {
  View<const double> table;
  const Range* chains;
  View<T> x;
  EIGENSTREAM_PORTABLE void operator()(Index c, Index j, Index /*k*/) const {
    const Range chain = chains[c];
    auto p = static_cast<Index>(table(chain.begin, field::rotation_first));
    auto carried = scalar_cast<Wide<T>>(x(p, j));
    for (Index r = chain.begin; r < chain.end; ++r) {
      const auto q = static_cast<Index>(table(r, field::rotation_second));
      const auto second = scalar_cast<Wide<T>>(x(q, j));
      x(p, j) = scalar_cast<T>(table(r, field::cosine) * carried + table(r, field::sine) * second);
      carried = table(r, field::cosine) * second - table(r, field::sine) * carried;
      p = q;
    }
    x(p, j) = scalar_cast<T>(carried);
  }
};

/// From the children's order of the rows to the nodes'.
template <Scalar T>
struct OrderRows {
  View<const double> table;
  View<const T> from;
  View<T> to;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    to(static_cast<Index>(table(i, field::source)), j) = from(i, j);
  }
};

/// A block of a merge's own eigenvector matrix.
template <Scalar T>
struct MergeEntries {
  View<const double> table;
  Index first_pole;
  Index first_root;
  View<T> block;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    block(i, j) = make_scalar<T>(cauchy_entry(table, Side::symmetric, first_pole + i, first_root + j));
  }
};

}  // namespace eigenstream::kernels
