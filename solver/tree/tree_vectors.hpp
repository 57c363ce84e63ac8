// Stage 5, first part: any columns of the tridiagonal or bidiagonal matrix's vectors, from the root of the tree down.
#pragma once

#include "solver/tree/tree.hpp"

namespace eigenstream {

struct TreeVectorBuffers {
  TreeVectorBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  View<double> table;
  View<double> chosen;
  AnyView block;  ///< real: some rows of a merge's eigenvector matrix, or the leaves'
  /// Half a slab, real. For a real type it takes the products, one child of the root at a time. For a complex one it
  /// holds the real vectors, and the slab takes the products.
  AnyView spare;
};

/// Sets `slab` to the vectors `columns`, with zeros below them. `share` is their part of the stage's work.
void make_tree_vectors(Context& context, const Tree& tree, Side side, Range columns, AnyView slab,
                       const TreeVectorBuffers& buffers, double share);

}  // namespace eigenstream
