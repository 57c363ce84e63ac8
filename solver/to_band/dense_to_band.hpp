// Stage 1: reduces the dense matrix to a band, a panel at a time. The update from each panel waits for the next
// panel's sweep, so that a streamed matrix is written back once per panel.
#pragma once

#include "solver/state/reduction.hpp"
#include "solver/state/tiled_matrix.hpp"

namespace eigenstream {

/// Consumes `matrix` as it goes, and fills `band` and the reflectors.
class DenseToBand {
 public:
  virtual ~DenseToBand() = default;
  DenseToBand(const DenseToBand&) = delete;
  DenseToBand& operator=(const DenseToBand&) = delete;

  bool done() const { return column >= matrix.cols; }
  /// Collective: one panel.
  virtual void step() = 0;

  /// Applies the update that is still pending, so that the strips alone hold the trailing matrix.
  void settle();

  Index column = 0;  ///< the first that is not finished; a run may start at any, from a settled matrix
  TiledMatrix& matrix;
  ColumnBlocks& band;

 protected:
  DenseToBand(Context& engine, TiledMatrix& dense, ColumnBlocks& result, Index panel_width)
      : matrix(dense), band(result), context(engine), width(panel_width) {}

  virtual void apply_pending(Queue& queue, Range rows, Range cols, AnyView block) const = 0;

  /// Applies the pending update to each block of a trailing matrix, and then calls `work` for it.
  void update(Corner from, const BlockWork& work, double share) const;

  /// Collective: worker 0 factors its `panel`, and all get V and T. A panel of low rank has many valid V.
  void factor(AnyView panel, AnyView v, AnyView t, std::span<std::byte> work) const;

  /// `panel` holds the band's columns `cols` from the diagonal down, and `v` has a row for each row of the reflectors.
  void store_band(Range cols, AnyConstView panel) const;
  void store_reflectors(Reflectors& reflectors, Range cols, AnyConstView v, AnyConstView t) const;

  Context& context;
  const Index width;
  bool pending = false;
};

/// A = Q·B·Qᴴ for a Hermitian matrix. One sweep per panel both applies the previous panel's update
/// A −= V·Wᴴ + W·Vᴴ and forms A·V for this one.
std::unique_ptr<DenseToBand> reduce_hermitian(Context& context, TiledMatrix& matrix, ColumnBlocks& band,
                                              Reflectors& reflectors, ScalarType type);
Index hermitian_reduction_bytes(const ProblemSize& problem, Index width);

/// A = Q·B·Pᴴ with B upper triangular, by QR and LQ panels in turn, with a sweep for each. The band gets Bᴴ.
std::unique_ptr<DenseToBand> reduce_general(Context& context, TiledMatrix& matrix, ColumnBlocks& band, Reflectors& left,
                                            Reflectors& right, ScalarType type);
Index general_reduction_bytes(const ProblemSize& problem, Index width);

}  // namespace eigenstream
