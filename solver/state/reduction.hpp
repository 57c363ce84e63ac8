// What the reductions have in common: each narrows a band in steps, and may keep its reflectors.
#pragma once

#include "solver/state/reflector_shape.hpp"
#include "solver/state/solve.hpp"

namespace eigenstream {

struct Reflectors {
  ReflectorShape shape;
  ColumnBlocks columns;  ///< empty when they are not kept

  bool kept() const { return !columns.blocks().empty(); }
};

/// Of the reductions from dense to the wide band, to the narrow band, and to tridiagonal or bidiagonal form.
inline std::array<ReflectorShape, 3> reflector_shapes(const ProblemSize& problem, const Blocking& blocking, Side side) {
  const Index n = problem.n;
  const Index rows = problem.length(side);
  return {{{rows, side == Side::left ? 0 : blocking.wide_band, rows},
           {n, blocking.band, blocking.wide_band},
           {n, 1, blocking.band}}};
}

/// A reduction's orthogonal factor on each side. A side whose vectors are not wanted keeps none.
using Rotation = std::shared_ptr<BySide<Reflectors>>;

/// Makes room for the reflectors of the reduction that `phase` is, and has every checkpoint hold the finished ones.
Rotation keep_reflectors(Solve& solve, Phase phase);

/// A symmetric tridiagonal matrix, or an upper bidiagonal one.
struct Diagonals {
  std::vector<double> diagonal;
  std::vector<double> off_diagonal;  ///< as long as the diagonal; the last is zero
};

struct Band {
  ColumnBlocks columns;  ///< while it is wider than 1
  Diagonals diagonals;   ///< after that, on worker 0
};

/// A = Q·B·Qᴴ, or for an SVD A = Q·B·Pᴴ. The band is empty if a checkpoint has the next stage's.
struct Reduced {
  Rotation rotation;
  Band band;
};

/// Room for a band of this width.
ColumnBlocks empty_band(const Solve& solve, Index width);

/// The share of a reduction's work that goes into `columns`, when work left falls as (n − column)^power.
inline double work_share(Index n, Range columns, int power) {
  const auto left = [&](Index column) {
    return std::pow(static_cast<double>(n - std::min(column, n)) / static_cast<double>(n), power);
  };
  return left(columns.begin) - left(columns.end);
}

}  // namespace eigenstream
