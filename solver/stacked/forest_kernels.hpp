// One level of the trees of all items of a stack. The items' rows follow one another in one table, so that the secular
// equations' kernels take them as the nodes of a single tree.
#pragma once

#include "ooc/core/stack.hpp"
#include "solver/tree/deflation.hpp"
#include "solver/tree/tree_kernels.hpp"

namespace eigenstream::kernels {

/// The nodes of each tree at one depth, as tree_nodes has them. Leaves have one row or none.
struct ForestLevel {
  Index n;
  int depth;

  EIGENSTREAM_PORTABLE Index nodes() const { return Index{1} << depth; }
  EIGENSTREAM_PORTABLE Index widest() const { return ceil_div(n, nodes()); }
  EIGENSTREAM_PORTABLE Range rows(Index node) const { return {(node * n) >> depth, ((node + 1) * n) >> depth}; }
  EIGENSTREAM_PORTABLE Index node_of(Index row) const { return (((row + 1) << depth) - 1) / n; }
  EIGENSTREAM_PORTABLE ForestLevel below() const { return {n, depth + 1}; }
};

struct ForestTables {
  bool singular;
  View<const double> diagonals;
  Frontier frontier;
  View<double> table;
  Index* rotations;  ///< how many each node has, in its first row
};

/// As solver/tree/leaves.cpp, for leaves of one row. The last of a bidiagonal matrix leaves its sign to LeafVectors.
struct StartForest : ForestTables {
  Index n;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index /*j*/, Index k) const {
    const Index row = k * n + i;
    const double entry = diagonals(row, 0);
    const double torn = std::fabs(diagonals(row, 1)) + (i > 0 ? std::fabs(diagonals(row - 1, 1)) : 0);
    frontier.values[row] = !singular ? entry - torn : i == n - 1 ? std::fabs(entry) : 0;
    frontier.first_row[row] = frontier.last_row[row] = 1;
  }
};

/// Each row counts those of its node that come before it. A NaN goes last, so that every place is taken.
struct SortNodes : ForestTables {
  ForestLevel level;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index /*j*/, Index k) const {
    const auto key = [&](Index row) { return std::fmin(frontier.values[row], std::numeric_limits<double>::max()); };
    const Range rows = level.rows(level.node_of(i)) + k * level.n;
    const Index own = k * level.n + i;
    const double value = key(own);
    Index place = rows.begin;
    EIGENSTREAM_SEVERAL_LOADS
    for (Index row = rows.begin; row < rows.end; ++row)
      place += (row < own ? key(row) <= value : key(row) < value) ? 1 : 0;
    frontier.ascending[place] = own;
  }
};

struct DeflateNodes : ForestTables {
  ForestLevel level;
  EIGENSTREAM_PORTABLE void operator()(Index node, Index /*j*/, Index k) const {
    const Range rows = level.rows(node) + k * level.n;
    const Index middle = level.below().rows(2 * node).end + k * level.n;
    Merge merge(rows, middle, frontier, table);
    if (rows.size() == 1) {
      merge.pass_on();
    } else if (singular) {
      merge.deflate_bidiagonal(diagonals(middle - 1, 0), diagonals(middle - 1, 1), node == level.nodes() - 1);
    } else {
      merge.deflate_tridiagonal(diagonals(middle - 1, 1));
    }
    rotations[rows.begin] = merge.rotations();
  }
};

struct AdvanceForest : ForestTables {
  EIGENSTREAM_PORTABLE void operator()(Index row, Index /*j*/, Index /*k*/) const {
    frontier.advance(table, singular, row);
  }
};

// A level's vectors are stored with each node's in its own rows and the first columns.

template <std::floating_point R>
struct LeafVectors {
  View<const double> diagonals;
  Side side;
  Stack<R> x;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index /*j*/, Index k) const {
    const Index n = x.first.rows;
    x[k](i, 0) = side == Side::left && i == n - 1 && diagonals(k * n + i, 0) < 0 ? -1 : 1;
  }
};

/// Each node's own matrix, but for its rotations. A point forms some entries of a row.
template <std::floating_point R>
struct FormMerges {
  static constexpr Index columns = 8;
  View<const double> table;
  Side side;
  ForestLevel level;
  Stack<R> x;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index part, Index k) const {
    const Range rows = level.rows(level.node_of(i)) + k * level.n;
    R entries[columns];
    EIGENSTREAM_IN_REGISTERS
    for (Index c = 0; c < columns; ++c) {
      const Index root = std::min(rows.begin + part * columns + c, rows.end - 1);
      entries[c] = static_cast<R>(merge_entry(table, side, k * level.n + i, root));
    }
    EIGENSTREAM_IN_REGISTERS
    for (Index c = 0; c < columns; ++c) {
      if (part * columns + c < rows.size()) x[k](i, part * columns + c) = entries[c];
    }
  }
};

/// A point takes one column of a node through all its chains.
template <std::floating_point R>
struct RotateMerges {
  View<const double> table;
  const Index* rotations;
  Side side;
  ForestLevel level;
  Stack<R> x;
  EIGENSTREAM_PORTABLE void operator()(Index column, Index /*j*/, Index k) const {
    const Index node = level.node_of(column);
    const Range rows = level.rows(node) + k * level.n;
    View<R> by_table_row = x[k];
    by_table_row.data -= k * level.n;
    // The rotation that joins the children's null vectors comes first, and is of the right vectors alone.
    const Index first = rows.begin + (side == Side::left && node < level.nodes() - 1 ? 1 : 0);
    Range chain = Range{} + (rows.begin + rotations[rows.begin]);
    while (chain.begin > first) {
      const Index r = --chain.begin;
      if (r > first && table(r, field::rotation_first) == table(r - 1, field::rotation_second)) continue;
      UndoRotations<R>{table, &chain, by_table_row}(0, k * level.n + column - rows.begin, 0);
      chain.end = r;
    }
  }
};

/// The children's vectors times their rows of the merges, where they are too small for the library's products.
template <std::floating_point R>
struct MultiplySmallNodes {
  static constexpr Index columns = 8;
  ForestLevel level;
  Stack<R> children;
  Stack<R> merges;
  Stack<R> x;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index part, Index k) const {
    const Index child = level.below().node_of(i);
    const Range rows = level.below().rows(child);
    const Index width = level.rows(child / 2).size();
    R sums[columns] = {};
    for (Index l = 0; l < rows.size(); ++l) {
      const R entry = children[k](i, l);
      EIGENSTREAM_IN_REGISTERS
      for (Index c = 0; c < columns; ++c)
        sums[c] += entry * merges[k](rows.begin + l, std::min(part * columns + c, width - 1));
    }
    EIGENSTREAM_IN_REGISTERS
    for (Index c = 0; c < columns; ++c) {
      if (part * columns + c < width) x[k](i, part * columns + c) = sums[c];
    }
  }
};

/// The root's column that belongs in place j: eigenvalues ascend, and singular values descend.
EIGENSTREAM_PORTABLE inline Index sorted_row(const ForestTables& forest, Index n, Index j, Index k) {
  return forest.frontier.ascending[k * n + (forest.singular ? n - 1 - j : j)];
}

struct CollectValues : ForestTables {
  Stack<double> values;
  EIGENSTREAM_PORTABLE void operator()(Index j, Index /*column*/, Index k) const {
    values[k](j, 0) = frontier.values[sorted_row(*this, values.first.rows, j, k)];
  }
};

/// With zeros below them.
template <Scalar T>
struct CollectVectors : ForestTables {
  Stack<Real<T>> root;
  Stack<T> z;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    const Index n = root.first.rows;
    const Real<T>* from = &root[k](0, sorted_row(*this, n, j, k) - k * n);
    EIGENSTREAM_SEVERAL_LOADS
    for (Index i = lane; i < z.first.rows; i += WarpLanes::count) z[k](i, j) = T{i < n ? from[i] : 0};
  }
};

}  // namespace eigenstream::kernels
