// What stages 2 and 3 share: worker 0 holds the band on its device and sweeps it a chunk of columns at a time, and
// each chunk's reflectors are then dealt out. The band is Hermitian, or for an SVD the lower triangular Bᴴ. There each
// step has a second reflector, from the right, which annihilates the top of the diagonal block.
#pragma once

#include "solver/state/reduction.hpp"

namespace eigenstream {

/// A band in skewed storage, so that any window within it is an ordinary strided matrix.
struct BandShape {
  Index n = 0;
  Index above = 0;    ///< diagonals with room above the main one, which counts
  Index below = 0;    ///< and below it
  Index padding = 0;  ///< zero columns past the last
};

struct ChaseBuffers {
  ChaseBuffers(Layout& layout, const ProblemSize& problem, const BandShape& shape, Index chunk);

  AnyView storage;
  AnyView a;  ///< the same entries, addressed as an n × n matrix
  /// The current chunk's columns, or empty. Those that act on the rows of Bᴴ belong to the right vectors.
  BySide<AnyView> reflectors;
};

class BandChase {
 public:
  virtual ~BandChase() = default;
  BandChase(const BandChase&) = delete;
  BandChase& operator=(const BandChase&) = delete;

  /// Collective. Takes the band in and frees it, or goes on from the checkpoint if that is in `phase`.
  void run(ColumnBlocks band, Phase phase);

  /// After that, the narrowed band.
  ColumnBlocks narrowed() const;

 protected:
  BandChase(Solve& solve, const BandShape& shape, BySide<Reflectors>& reflectors);

  /// Runs the sweeps that annihilate `columns`, on worker 0.
  virtual void chase(Queue& queue, Range columns) = 0;

  Context& context() const { return solve_.context; }
  const ReflectorShape& shape() const { return reflectors_.right.shape; }
  bool singular() const { return solve_.problem.singular(); }

  const Index above;
  Allocated<ChaseBuffers> buffers;  ///< empty except on worker 0

 private:
  void insert(ColumnBlocks band);

  Solve& solve_;
  BySide<Reflectors>& reflectors_;
};

}  // namespace eigenstream
