// Multiplies a thin block by the transpose of the tridiagonal matrix's eigenvectors, from the leaves of the tree up.
// The merges are not compressed: they take 4n² flops for a column, as the reflectors do.
#pragma once

#include "solver/tree/tree.hpp"

namespace eigenstream {

struct AscentBuffers {
  AscentBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  View<double> table;
  View<Range> chains;
  AnyView spare;
  AnyView entries;  ///< of the leaves, or of some roots of a merge
};

/// Row tree.order[i] of the slab becomes that of value i. `share` is its part of the stage's work.
void ascend_tree(Context& context, const Tree& tree, AnyView slab, const AscentBuffers& buffers, double share);

}  // namespace eigenstream
