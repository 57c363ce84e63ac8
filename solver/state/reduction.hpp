// What the reductions have in common: each narrows a band in steps, and may keep its reflectors.
#pragma once

#include "solver/state/column_blocks.hpp"
#include "solver/state/problem_size.hpp"
#include "solver/state/reflector_shape.hpp"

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

/// band(d, j) ← a(j + d, j), or zero past the last row of `a`.
void extract_band(Queue& queue, AnyConstView a, AnyView band);

/// The share of a reduction's work that goes into `columns`, when work left falls as (n − column)^power.
inline double work_share(Index n, Range columns, int power) {
  const auto left = [&](Index column) {
    return std::pow(static_cast<double>(n - std::min(column, n)) / static_cast<double>(n), power);
  };
  return left(columns.begin) - left(columns.end);
}

}  // namespace eigenstream
