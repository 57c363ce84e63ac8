// Stage 5, first part: any columns of the tridiagonal or bidiagonal matrix's vectors, from the root of the tree down.
#pragma once

#include "solver/tree/level_plan.hpp"

namespace eigenstream {

struct TreeVectorBuffers {
  TreeVectorBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  BatchLimits limits;
  View<double> table;
  View<double> chosen;
  View<Index> places;
  View<Range> chains;
  View<Block> blocks;
  View<BlockRow> block_rows;
  AnyView operands;     ///< real: the blocks' entries
  AnyView spare;        ///< real: room for one part of the slab, which is multiplied a part at a time
  AnyView expansions;   ///< real: of one part
  View<double> leaves;  ///< some rows of their vectors, in the same memory as the expansions
};

/// Sets `slab` to the vectors `columns`, with zeros below them. `share` is their part of the stage's work.
void make_tree_vectors(Context& context, const Tree& tree, Side side, Range columns, AnyView slab,
                       const TreeVectorBuffers& buffers, double share);

}  // namespace eigenstream
