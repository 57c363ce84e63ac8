// The reduction to a band, a panel at a time. The panels' updates are held back as L·Rᴴ, and reach the matrix several
// at once, as one deep product within the sweep of a later panel. Meanwhile, whatever is taken from the matrix is
// corrected by the held updates.
//
// A worker has only the rows of L and R that meet its tiles. A panel is collected and factored on one worker, which
// changes as the reduction goes on. All other work on panels is done in shares of their rows.
#pragma once

#include "ooc/core/error.hpp"
#include "solver/state/reduction.hpp"
#include "solver/to_band/panel_grid.hpp"

namespace eigenstream {

/// What both reductions need for a panel. Where two distributions of it are the same, so are their buffers.
struct PanelBuffers {
  PanelBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  Grid grid;
  Index down;    ///< the most rows of the matrix that a worker's tiles meet
  Index across;  ///< and columns
  AnyView panel;
  AnyView v;
  AnyView v_down;  ///< first the worker's part of the panel
  AnyView t;
  AnyView spare;  ///< for a block of the band or of reflectors on its way to its owner
  std::span<std::byte> work;
  std::span<std::byte> halves;
};

/// Consumes `matrix` as it goes, and fills `band` and the reflectors.
class DenseToBand {
 public:
  virtual ~DenseToBand() = default;
  DenseToBand(const DenseToBand&) = delete;
  DenseToBand& operator=(const DenseToBand&) = delete;

  /// Collective: the next panel. A run may start at any, from a settled matrix.
  virtual void reduce(Range cols) = 0;

  /// Applies the held updates, so that the strips alone are the matrix from `column` on.
  void settle(Index column);

 protected:
  DenseToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band)
      : context(solve.context),
        matrix(dense),
        width(solve.blocking().wide_band),
        grid(context.workers().size(), context.workers().rank(), solve.blocking().tile),
        band_(band),
        turn_(solve.problem.vectors > 0 ? std::max(width, solve.blocking().block) : width),
        most_held_(2 * width * solve.blocking().panels_held) {}

  /// block −= L(rows, held)·R(cols, held)ᴴ, for places in the worker's own L and R.
  virtual void apply_held(Queue& queue, Range rows, Range cols, AnyView block) const = 0;
  virtual const PanelBuffers& panel_buffers() const = 0;

  /// The worker that factors these columns. Where it can be, it is the one that keeps their reflectors.
  int maker(Range cols) const { return narrow(cols.begin / turn_ % context.workers().size()); }
  bool makes(Range cols) const { return maker(cols) == context.workers().rank(); }

  /// Collective: the maker's panel gets the matrix's columns `cols` from their diagonal down. Frees the strips behind
  /// them.
  void take_panel(Range cols) const;

  /// Calls `work` as TiledMatrix::sweep_stacked does. If no more updates can be held, each block first gets them.
  void update(Corner from, const BlockWork& work, double share);

  /// The columns of L and R for one more panel: two of its width.
  std::array<Range, 2> next_columns() const { return {Range{0, width} + held.end, Range{width, 2 * width} + held.end}; }

  /// Collective: from the maker of `cols`, every worker gets T and its share of the `rows` of V. Only one worker
  /// factors, since a panel of low rank has many valid V.
  void deal_factors(Range cols, Course course, Range rows, AnyView whole, AnyView shares) const;

  /// Collective. Each worker gets the others' shares of the rows that it meets, or the sum of its own share.
  void join_shares(Course course, Range rows, AnyView storage) const;
  void sum_to_shares(Course course, Range rows, AnyView storage) const;

  /// Collective. The maker's `panel` holds the band's columns `cols` from the diagonal down, and its `v` has a row for
  /// each row of the reflectors.
  void store_band(Range cols, AnyConstView panel) const;
  void store_reflectors(Reflectors& reflectors, Range cols, AnyConstView v) const;

  Context& context;
  TiledMatrix& matrix;
  const Index width;
  const PanelGrid grid;
  Range held;  ///< the columns of L and R that are in use

 private:
  void sweep(Corner from, bool applying, const BlockWork& work, double share);

  ColumnBlocks& band_;
  Index turn_;  ///< the columns that one maker factors in a row
  Index most_held_;
};

/// A = Q·B·Qᴴ for a Hermitian matrix, with one sweep for each panel.
std::unique_ptr<DenseToBand> reduce_hermitian(const Solve& solve, TiledMatrix& matrix, ColumnBlocks& band,
                                              BySide<Reflectors>& reflectors);
Index hermitian_reduction_bytes(const ProblemSize& problem, const Blocking& blocking);

/// A = Q·B·Pᴴ with B upper triangular, by QR and LQ panels in turn, with a sweep for each. The band gets Bᴴ.
std::unique_ptr<DenseToBand> reduce_general(const Solve& solve, TiledMatrix& matrix, ColumnBlocks& band,
                                            BySide<Reflectors>& reflectors);
Index general_reduction_bytes(const ProblemSize& problem, const Blocking& blocking);

/// band(d, j) ← a(j + d, j), or zero past the last row of `a`.
void extract_band(Queue& queue, AnyConstView a, AnyView band);

}  // namespace eigenstream
