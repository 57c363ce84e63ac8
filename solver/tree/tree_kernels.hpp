// Kernels that make vectors of the tridiagonal or bidiagonal matrix from a level's table.
#pragma once

#include "solver/side.hpp"
#include "solver/tree/secular.hpp"

namespace eigenstream::kernels {

/// Entry (i, j) of a merge's own eigenvector matrix, both undeflated. Always formed in double, and then rounded.
EIGENSTREAM_PORTABLE inline double cauchy_entry(View<const double> table, Side side, Index i, Index j) {
  const double pole = table(i, field::pole);
  const double difference = pole_gap(side != Side::symmetric, pole, table(j, field::origin)) - table(j, field::offset);
  if (side != Side::left) return quotient(table(i, field::weight) * table(j, field::inverse_norm), difference);
  const double inverse_norm = table(j, field::left_inverse_norm);
  return pole == 0 ? -inverse_norm : quotient(pole * table(i, field::weight) * inverse_norm, difference);
}

template <std::floating_point R>
struct CauchyBlock {
  View<const double> table;
  Side side;
  Index row;
  Index col;
  View<R> block;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    block(i, j) = static_cast<R>(cauchy_entry(table, side, row + i, col + j));
  }
};

/// Entry (i, j) of a merge's eigenvector matrix, with the rows already in its children's order. A root that was not
/// deflated is never on its pole.
EIGENSTREAM_PORTABLE inline double merged_entry(View<const double> table, Side side, Index i, Index j) {
  const auto row = static_cast<Index>(table(i, field::source));
  const bool kept = table(row, field::offset) != 0 && table(j, field::offset) != 0;
  return kept ? cauchy_entry(table, side, row, j) : static_cast<double>(row == j);
}

/// The chosen columns of the root's eigenvector matrix.
template <std::floating_point R>
struct RootColumns {
  View<const double> table;
  Side side;
  const double* chosen;
  View<R> x;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    x(i, j) = static_cast<R>(merged_entry(table, side, i, static_cast<Index>(chosen[j])));
  }
};

/// A run of the nodes at one depth, whose square blocks are stacked in one narrow matrix.
struct NodeRun {
  Index n;
  Index depth;
  Index first_row;

  /// The rows of the node that holds row `i` of the run, as tree_nodes has them.
  EIGENSTREAM_PORTABLE Range around(Index i) const {
    const Index node = (((first_row + i + 1) << depth) - 1) / n;
    return {(node * n) >> depth, ((node + 1) * n) >> depth};
  }
};

template <std::floating_point R>
struct MergeBlocks {
  View<const double> table;
  Side side;
  NodeRun run;
  View<R> blocks;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    const Range rows = run.around(i);
    if (j < rows.size()) blocks(i, j) = static_cast<R>(merged_entry(table, side, run.first_row + i, rows.begin + j));
  }
};

/// Each node's block times its rows of `x`. A point takes several columns, which share its loads from the block.
template <std::floating_point R>
struct MultiplyBlocks {
  static constexpr Index width = 4;
  NodeRun run;
  View<const R> blocks;
  View<const R> x;
  View<R> products;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index group, Index /*k*/) const {
    const Range rows = run.around(i);
    const R* columns[width];
    for (Index q = 0; q < width; ++q) columns[q] = &x(rows.begin, std::min(group * width + q, x.cols - 1));
    R sums[width] = {};
    for (Index l = 0; l < rows.size(); ++l) {
      const R entry = blocks(i, l);
      for (Index q = 0; q < width; ++q) sums[q] += entry * columns[q][l];
    }
    for (Index q = 0; q < width; ++q) {
      if (group * width + q < x.cols) products(i, group * width + q) = sums[q];
    }
  }
};

/// From the nodes' order to their children's, for the rows from `first` on.
template <std::floating_point R>
struct GatherRows {
  View<const double> table;
  Index first;
  View<const R> from;
  View<R> to;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    to(i, j) = from(static_cast<Index>(table(first + i, field::source)) - first, j);
  }
};

/// Undoes a node's deflating rotations, last first, on column j. A chain of them passes one value along, which stays
/// in double.
template <std::floating_point R>
struct UndoRotations {
  View<const double> table;
  Range listed;
  View<R> x;
  EIGENSTREAM_PORTABLE void operator()(Index j, Index /*unused*/, Index /*k*/) const {
    Index carried_row = -1;
    double carried = 0;
    for (Index r = listed.end - 1; r >= listed.begin; --r) {
      const auto p = static_cast<Index>(table(r, field::rotation_first));
      const auto q = static_cast<Index>(table(r, field::rotation_second));
      const double first = x(p, j);
      const double second = q == carried_row ? carried : x(q, j);
      carried = table(r, field::cosine) * first - table(r, field::sine) * second;
      carried_row = p;
      x(p, j) = static_cast<R>(carried);
      x(q, j) = static_cast<R>(table(r, field::sine) * first + table(r, field::cosine) * second);
    }
  }
};

}  // namespace eigenstream::kernels
