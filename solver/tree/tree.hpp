// Stage 4: divide and conquer on the tridiagonal or bidiagonal matrix, kept in factored form. It stores O(n log n)
// numbers, from which any columns of the eigenvector matrix can be made, orthogonal to all the others whenever those
// are made.
#pragma once

#include "solver/state/reduction.hpp"
#include "solver/tree/secular.hpp"

namespace eigenstream {

struct MergeNode {
  Range rows;
  Index kept = 0;       ///< poles that were not deflated
  Index rotations = 0;  ///< listed in the table from the node's first row on
};

struct MergeLevel {
  std::vector<MergeNode> nodes;
  Matrix<double> table;  ///< n × field::stored_count()
};

struct Tree {
  std::vector<double> values;  ///< eigenvalues ascend, and singular values descend
  // The rest is empty when only values were asked for.
  std::vector<double> order;       ///< each value's row in the root's table
  std::vector<MergeLevel> levels;  ///< from the root down; level l has 2^l nodes
  BySide<Matrix<double>> leaves;   ///< each leaf's vectors, in its own rows and the first columns
};

/// The rows of the nodes at `depth`.
std::vector<Range> tree_nodes(Index n, Index depth);

/// Workers share the secular equations of nodes this large, where a row's sums outlast sending its fields to them all.
constexpr Index least_shared_order(DeviceKind kind) { return kind == DeviceKind::cuda ? 8192 : 512; }

struct TreeBuffers {
  TreeBuffers(Layout& layout, Index n) : table(layout.take<double>(n, field::count)) {}
  View<double> table;
};

/// Collective: worker 0 has the matrix and deflates it, all share the large secular equations, and all get the same
/// bits.
Tree divide_and_conquer(Context& context, const ProblemSize& problem, Diagonals matrix, Index leaf);

}  // namespace eigenstream
