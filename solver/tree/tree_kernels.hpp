// Kernels that make vectors of the tridiagonal or bidiagonal matrix from a level's table.
#pragma once

#include <numbers>

#include "solver/state/side.hpp"
#include "solver/tree/block_product.hpp"
#include "solver/tree/secular.hpp"

namespace eigenstream::kernels {

/// A merge's own eigenvector matrix is rᵢ·cⱼ/(dᵢ − λⱼ). This is rᵢ.
EIGENSTREAM_PORTABLE inline double pole_factor(View<const double> table, Side side, Index i) {
  return side == Side::left ? table(i, field::pole) * table(i, field::weight) : table(i, field::weight);
}

/// cⱼ.
EIGENSTREAM_PORTABLE inline double root_factor(View<const double> table, Side side, Index j) {
  return table(j, side == Side::left ? field::left_inverse_norm : field::inverse_norm);
}

/// λⱼ − pole, to high relative accuracy.
EIGENSTREAM_PORTABLE inline double root_from(View<const double> table, Side side, Index j, double pole) {
  return pole_gap(side != Side::symmetric, table(j, field::origin), pole) + table(j, field::offset);
}

/// Entry (i, j) of that matrix, both undeflated. Always formed in double, and then rounded.
EIGENSTREAM_PORTABLE inline double cauchy_entry(View<const double> table, Side side, Index i, Index j) {
  const double pole = table(i, field::pole);
  if (side == Side::left && pole == 0) return -root_factor(table, side, j);
  return quotient(pole_factor(table, side, i) * root_factor(table, side, j), -root_from(table, side, j, pole));
}

/// Any entry of a node's own eigenvector matrix, with the rows already in its children's order. A root that was not
/// deflated is never on its pole.
EIGENSTREAM_PORTABLE inline double merge_entry(View<const double> table, Side side, Index i, Index j) {
  const auto row = static_cast<Index>(table(i, field::source));
  const bool kept = table(row, field::offset) != 0 && table(j, field::offset) != 0;
  return kept ? cauchy_entry(table, side, row, j) : static_cast<double>(row == j);
}

/// The chosen columns of the root's.
template <std::floating_point R>
struct RootColumns {
  View<const double> table;
  Side side;
  const double* chosen;
  View<R> x;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    x(i, j) = static_cast<R>(merge_entry(table, side, i, static_cast<Index>(chosen[j])));
  }
};

/// For each row of the nodes' order, its place in their children's.
struct FindPlaces {
  View<const double> table;
  Index* places;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index /*j*/, Index /*k*/) const {
    places[static_cast<Index>(table(i, field::source))] = i;
  }
};

/// Chebyshev nodes of the first kind on [0, 1], and their barycentric weights.
template <Index count>
struct ChebyshevNodes {
  ChebyshevNodes() {
    for (Index k = 0; k < count; ++k) {
      const double angle = std::numbers::pi * static_cast<double>(2 * k + 1) / (2 * count);
      at[k] = std::sin(angle / 2) * std::sin(angle / 2);
      weight[k] = k % 2 == 0 ? std::sin(angle) : -std::sin(angle);
    }
  }

  /// out[k·stride] ← factor times the kth Lagrange polynomial at u.
  template <std::floating_point R>
  EIGENSTREAM_PORTABLE void interpolate(double u, double factor, R* out, Index stride) const {
    // On a node, its term then outweighs the others beyond rounding.
    constexpr double hair = 1e-100;
    double terms[count];
    double sum = 0;
    for (Index k = 0; k < count; ++k) {
      terms[k] = quotient(weight[k], u == at[k] ? hair : u - at[k]);
      sum += terms[k];
    }
    const double scale = factor / sum;
    for (Index k = 0; k < count; ++k) out[k * stride] = static_cast<R>(terms[k] * scale);
  }

  double at[count];
  double weight[count];
};

/// The entries of block b. Point i makes a row of it, or a column where that is what one interpolation gives.
template <std::floating_point R>
struct FormBlocks {
  View<const double> table;
  Side side;
  View<const double> leaves;  ///< from row `first_leaf_row` on
  Index first_leaf_row;
  const Block* blocks;
  R* operands;
  ChebyshevNodes<node_count<R>> nodes;

  EIGENSTREAM_PORTABLE void operator()(Index i, Index b, Index /*k*/) const {
    const Block& block = blocks[b];
    const bool by_columns = block.kind == Block::Kind::from_roots || block.kind == Block::Kind::from_child;
    const View<R> out{operands + block.operand, block.rows.size(), block.source.size(), padded_height(block.rows)};
    if (by_columns && i < out.cols) form_column(block, i, &out(0, i));
    if (!by_columns && i < out.rows) form_row(block, i, out.row_range({i, i + 1}));
  }

  EIGENSTREAM_PORTABLE void form_column(const Block& block, Index j, R* out) const {
    const Interval to = block.to;
    const Interval from = block.from;
    const Index root = block.source.begin + j;
    const bool of_root = block.kind == Block::Kind::from_roots;
    const double place = of_root ? root_from(table, side, root, to.low)
                                 : pole_gap(side != Side::symmetric, from.low, to.low) + nodes.at[j] * from.width;
    nodes.interpolate(place / to.width, (of_root ? root_factor(table, side, root) : from.scale) / to.scale, out, 1);
  }

  EIGENSTREAM_PORTABLE void form_row(const Block& block, Index i, View<R> out) const {
    const Interval to = block.to;
    const Interval from = block.from;
    const bool squared = side != Side::symmetric;
    const Index row = block.rows.begin + i;
    const Index first = block.source.begin;
    const auto fill = [&](const auto& entry) {
      for (Index j = 0; j < out.cols; ++j) out(0, j) = static_cast<R>(entry(j));
    };
    switch (block.kind) {
      case Block::Kind::leaf:
        return fill([&](Index j) { return leaves(row - first_leaf_row, first - block.leaf_begin + j); });
      case Block::Kind::near:
        return fill([&](Index j) { return cauchy_entry(table, side, row, first + j); });
      case Block::Kind::to_zero_pole:
        return fill([&](Index /*j*/) { return -from.scale; });
      case Block::Kind::to_poles:
        return nodes.interpolate(pole_gap(squared, table(row, field::pole), from.low) / from.width,
                                 pole_factor(table, side, row) / from.scale, out.data, out.ld);
      default:
        break;
    }
    const double place = pole_gap(squared, to.low, from.low) + nodes.at[i] * to.width;
    if (block.kind == Block::Kind::far) {
      return fill([&](Index j) { return quotient(to.scale * from.scale, place - nodes.at[j] * from.width); });
    }
    nodes.interpolate(place / from.width, to.scale / from.scale, out.data, out.ld);
  }
};

/// Undoes a chain of deflating rotations, last first, on column j. The value that it passes along stays in double.
template <std::floating_point R>
struct UndoRotations {
  View<const double> table;
  const Range* chains;
  View<R> x;
  EIGENSTREAM_PORTABLE void operator()(Index c, Index j, Index /*k*/) const {
    const Range chain = chains[c];
    auto q = static_cast<Index>(table(chain.end - 1, field::rotation_second));
    double carried = x(q, j);
    for (Index r = chain.end - 1; r >= chain.begin; --r) {
      const auto p = static_cast<Index>(table(r, field::rotation_first));
      const double first = x(p, j);
      x(q, j) = static_cast<R>(table(r, field::sine) * first + table(r, field::cosine) * carried);
      carried = table(r, field::cosine) * first - table(r, field::sine) * carried;
      q = p;
    }
    x(q, j) = static_cast<R>(carried);
  }
};

}  // namespace eigenstream::kernels
