// A matrix as each worker's strips of it. Of a Hermitian one only the lower triangle is held, with the tiles on the
// diagonal in full.
#pragma once

#include <deque>

#include "ooc/algebra/algebra.hpp"
#include "ooc/tiles/grid.hpp"
#include "solver/state/problem_size.hpp"

namespace eigenstream {

/// Stands for the trailing matrix A(row:, col:).
struct Corner {
  Index row = 0;
  Index col = 0;
};

using BlockWork = std::function<void(Queue&, Range rows, Range cols, AnyView block)>;

struct Strip : StripShape {
  Tile tile;

  /// Calls `work` for the strip's parts of a trailing matrix, inside a task.
  void for_each_block(Queue& queue, Corner from, const BlockWork& work) const;
  /// Those parts as one matrix.
  AnyView stacked(Corner from) const;
  Index entries(Corner from) const;
};

struct TiledMatrix {
  /// Hermitian for an eigenproblem, and long_side × n for an SVD.
  TiledMatrix(Context& context, const ProblemSize& problem, Index tile);

  Index rows;
  Index cols;
  bool hermitian;
  std::deque<Strip> strips;

  /// Frees the strips that lie wholly left of `column`.
  void drop_before(Index column);

  std::vector<TileId> tile_order() const;
  Index entries(Corner from) const;

  /// Calls `work` for this worker's parts of a trailing matrix, with a task for each strip. `share` is the sweep's part
  /// of its stage's work.
  void sweep(Context& context, Corner from, Access access, const BlockWork& work, double share = 0) const;

  /// The tasks of that sweep, for work that goes over a strip's blocks more than once.
  void for_each_strip(Context& context, Corner from, Access access, double share,
                      const std::function<void(Queue&, const Strip&)>& work) const;

  /// A sweep with one call for each strip, whose `block` has those of `rows` that the worker holds.
  void sweep_stacked(Context& context, Corner from, Access access, const BlockWork& work, double share = 0) const;

  /// y += what a block gives to op(A)·x, with its mirror image if A is Hermitian.
  void add_product(Queue& queue, Op op, Range block_rows, Range block_cols, AnyConstView block, AnyConstView x,
                   AnyView y) const;

  /// Collective: y ← op(A)·x, with the same x on every worker.
  void multiply(Context& context, Op op, AnyConstView x, AnyView y, double share = 0) const;

  /// Collective: every worker gets A(columns.begin:, columns); of a Hermitian matrix, the lower triangle of that.
  void gather_columns(Context& context, Range columns, AnyView panel) const;
};

/// y += what A(rows, cols) and its mirror image give to A·x, where x and y have a row for each row of A.
void add_hermitian_product(Queue& queue, Range rows, Range cols, AnyConstView block, AnyConstView x, AnyView y);

}  // namespace eigenstream
