// The reduction to a band, a panel at a time. The panels' updates are held back as L·Rᴴ, and reach the matrix several
// at once, as deep products. Meanwhile, whatever is taken from the matrix is corrected by the updates that it lacks.
//
// A worker has only the rows of L and R that meet its tiles, and all work on panels is done in shares of their rows.
//
// A panel needs the whole product of the matrix with the panel before it, so only updates can run beside it. Without
// look-ahead, a full batch of them is applied within the next sweep, which suits a matrix that is streamed. With it,
// the batch is applied from left to right, a slice beside each later panel, while a second batch fills. Work on panels
// then runs on the network lane.
#pragma once

#include "ooc/core/error.hpp"
#include "solver/state/reduction.hpp"
#include "solver/to_band/panel_qr.hpp"

namespace eigenstream {

/// What both reductions need for a panel. Where two distributions of it are the same, so are their buffers.
struct PanelBuffers {
  PanelBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  Grid grid;
  Index down;    ///< the most rows of the matrix that a worker's tiles meet
  Index across;  ///< and columns
  AnyView panel;
  AnyView v;
  AnyView product;  ///< of the matrix with a panel
  AnyView left;
  AnyView t;
  AnyView band;  ///< a panel's columns of it, on their way to their owner
  PanelQrBuffers qr;
  std::span<std::byte> halves;
};

/// Consumes `matrix` as it goes, and fills `band` and the reflectors.
class DenseToBand {
 public:
  virtual ~DenseToBand() = default;
  DenseToBand(const DenseToBand&) = delete;
  DenseToBand& operator=(const DenseToBand&) = delete;

  /// Collective: the next panel. A run may start at any, from a settled matrix.
  void reduce(Range cols);

  /// Collective: applies all updates, so that the strips alone are the matrix from `column` on.
  void settle(Index column);

 protected:
  /// The updates in some columns of L and R, which the matrix lacks from column `from` on. A Hermitian matrix lacks
  /// them only from that row on, too.
  struct Batch {
    Range columns;
    Index from = 0;
  };

  DenseToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band);

  /// Factors the corrected panel, and multiplies the matrix by it. Returns whether that leaves an update to be formed.
  virtual bool factor_and_multiply(Range cols) = 0;
  /// Forms it from the product, and holds it.
  virtual void hold_update(Range cols) = 0;
  /// block −= L(rows, columns)·R(cols, columns)ᴴ, for places in the worker's own L and R.
  virtual void apply(Queue& queue, Range columns, Range rows, Range cols, AnyView block) const = 0;
  virtual const PanelBuffers& panel_buffers() const = 0;

  /// Its root changes from panel to panel.
  PanelQr panel_qr(Range cols, Course course, Range rows) const;

  /// Clears `sums` and calls `work` as TiledMatrix::sweep_stacked does, once the work on panels so far is done.
  /// `chores` is more such work, which runs meanwhile.
  void multiply(Corner from, std::initializer_list<AnyView> sums, const BlockWork& work, double share,
                const std::function<void()>& chores);

  /// After a sweep: later work on panels waits for it, and a slice of the matrix from `from` on is updated meanwhile.
  void update_beside(Corner from);

  /// What the matrix lacked during the last sweep, and what has been held since. Calls `visit` with each batch, and
  /// with its place among the columns of both, whose number it returns.
  Index for_each_batch(const std::function<void(const Batch&, Range place)>& visit) const;

  /// Those of the `places` whose indices lack the batch.
  Range lacking(const Batch& batch, Course course, Range places) const {
    return intersect(places, grid.met(course, {batch.from, matrix.rows}));
  }

  /// The next panel's width of columns in L and R. Holding them moves it on.
  Range next_columns() const { return Range{0, width} + held_.end; }
  void hold_panels(Index count) { held_.end += count * width; }

  /// The half-precision parts of one product at a time fit, so those of the compute lane have them.
  std::span<std::byte> halves_for(const Queue& queue) const;

  /// Collective. The root has the band's columns `cols` from the diagonal down in `head`.
  void store_band(Range cols, int root, AnyConstView head) const;
  /// Collective, for the shares of V that `qr` has made.
  void store_reflectors(Reflectors& reflectors, Range cols, const PanelQr& qr, AnyView v) const;

  Context& context;
  TiledMatrix& matrix;
  const Index width;
  const PanelGrid grid;
  /// That of R's rows. A Hermitian matrix on a grid of one row finds them among L's.
  const Course right_course;
  const Lane panel_lane;
  Queue& panels;  ///< its queue

 private:
  bool looks_ahead() const { return panel_lane != Lane::compute; }
  void hold_last_update();
  void correct_panel(Range cols) const;
  void update_columns(Range columns, Index row, Range cols) const;
  Index slice_end(Index begin) const;

  ColumnBlocks& band_;
  Index batch_columns_;
  Index slice_unit_;
  Index slice_period_;
  Range unheld_;  ///< the panel whose update is yet to be formed
  Range held_;    ///< the batch that is filling
  Batch full_;
  Index frontier_ = 0;  ///< where the slices of the full batch have got to
  Index slices_left_ = 0;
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
