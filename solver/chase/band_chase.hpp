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

  /// Takes the band in, and frees it.
  void start(ColumnBlocks band);

  bool done() const { return column >= shape().n - shape().shift; }
  /// Collective: one chunk.
  void step();

  /// Once done: writes the narrowed band.
  void finish(ColumnBlocks& band) const;

  /// The state between steps: the columns finished, and buffers.storage, which is empty except on worker 0.
  Index column = 0;
  const Index above;
  Allocated<ChaseBuffers> buffers;

 protected:
  BandChase(Context& context, const ProblemSize& problem, const BandShape& shape, BySide<Reflectors*> reflectors,
            Index chunk);

  /// Runs the sweeps that annihilate `columns`, on worker 0.
  virtual void chase(Queue& queue, Range columns) = 0;

  Context& context() const { return context_; }
  const ReflectorShape& shape() const { return reflectors_.right->shape; }
  bool singular() const { return singular_; }

 private:
  Context& context_;
  BySide<Reflectors*> reflectors_;
  bool singular_;
  Index chunk_;
};

}  // namespace eigenstream
