// A level of the tree as a list of small blocks. A merge's matrix is rᵢ·cⱼ/(dᵢ − λⱼ), so between a cluster of poles and
// a cluster of roots that are well apart it can be interpolated in both. This is the fast multipole method on a line
// (Gu and Eisenstat 1995; Dutt, Gu and Rokhlin 1996). A small node is the case where no clusters are apart.
#pragma once

#include "solver/tree/block_product.hpp"
#include "solver/tree/tree.hpp"

namespace eigenstream {

/// With no more undeflated poles than this, the dense product has fewer flops.
constexpr Index largest_dense_merge = 5 * block_height;

/// What the device has room for at once.
struct BatchLimits {
  Index entries = 0;    ///< at least 8 columns of a block, or a whole expansion's if anything is compressed
  Index blocks = 0;     ///< and as many rows of blocks
  Index leaf_rows = 0;  ///< at least a block's
};

/// Blocks whose entries are formed together.
struct BlockBatch {
  /// Rows of blocks that do not depend on one another.
  struct Pass {
    Range rows;
    bool to_expansions = false;
  };

  std::vector<Block> blocks;
  std::vector<BlockRow> rows;
  std::vector<Pass> passes;
  Index entries = 0;
  Range leaf_rows;  ///< of the leaves' vectors, which its blocks are made from
};

/// The most rows that the expansions of any level take.
Index expansion_rows(Index n, Index nodes);

/// From the nodes' vectors to their children's, but for the order of the rows and the rotations. `nodes` is a
/// node_count.
std::vector<BlockBatch> plan_merges(const MergeLevel& level, Side side, Index nodes, const BatchLimits& limits);

std::vector<BlockBatch> plan_leaves(std::span<const Range> leaves, const BatchLimits& limits);

/// The runs of the table's rotations in which each shares a row with the next. Different runs share none.
std::vector<Range> rotation_chains(const MergeLevel& level, Side side);

}  // namespace eigenstream
