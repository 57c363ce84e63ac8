// The reduction to a band, a panel at a time. The panels' updates are held back as L·Rᴴ, and reach the matrix several
// at once, as one deep product within the sweep of a later panel. Meanwhile, whatever is taken from the matrix is
// corrected by the held updates.
#pragma once

#include "solver/state/reduction.hpp"

namespace eigenstream {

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
        band_(band),
        most_held_(2 * width * solve.blocking().panels_held) {}

  /// block −= L(rows, held)·R(cols, held)ᴴ
  virtual void apply_held(Queue& queue, Range rows, Range cols, AnyView block) const = 0;

  /// The matrix's columns `cols` from their diagonal down, which is right on worker 0. Frees the strips behind them.
  void take_panel(Range cols, AnyView panel) const;

  /// Calls `work` for each block of a trailing matrix. If no more updates can be held, each block first gets them.
  void update(Corner from, const BlockWork& work, double share);

  /// The columns of L and R for one more panel: two of its width.
  std::array<Range, 2> next_columns() const { return {Range{0, width} + held.end, Range{width, 2 * width} + held.end}; }

  /// Collective: worker 0 factors its `panel`, and all get V and T. A panel of low rank has many valid V.
  void factor(AnyView panel, AnyView v, AnyView t, std::span<std::byte> work) const;

  /// `panel` holds the band's columns `cols` from the diagonal down, and `v` has a row for each row of the reflectors.
  void store_band(Range cols, AnyConstView panel) const;
  void store_reflectors(Reflectors& reflectors, Range cols, AnyConstView v, AnyConstView t) const;

  Context& context;
  TiledMatrix& matrix;
  const Index width;
  Range held;  ///< the columns of L and R that are in use

 private:
  void sweep(Corner from, bool applying, const BlockWork& work, double share);

  ColumnBlocks& band_;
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
