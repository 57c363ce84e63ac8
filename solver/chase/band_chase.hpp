// What stages 2 and 3 share. Worker 0 holds the band on its device, and sweeps it a chunk of columns at a time, or
// passes it through all the workers in a relay of a chunk for each. The reflectors are then dealt out. The band is
// Hermitian, or for an SVD the lower triangular Bᴴ. There each step has a second reflector, from the right, which
// annihilates the top of the diagonal block.
#pragma once

#include "solver/chase/relay.hpp"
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
  /// The worker's convoys side by side, or empty. Those that act on the rows of Bᴴ belong to the right vectors.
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
  /// Some waves of the sweeps that annihilate `columns`.
  struct Leg {
    Range columns;
    Range waves;
    BySide<AnyView> reflectors;  ///< from the first of those columns on, or empty
  };

  /// `convoy` is as in Blocking, and `pace` as in Relay.
  BandChase(Solve& solve, const BandShape& shape, BySide<Reflectors>& reflectors, Index convoy, Index pace);

  virtual void chase(Queue& queue, const Leg& leg) = 0;

  bool relayed() const { return team_ > 1; }
  Context& context() const { return solve_.context; }
  const ReflectorShape& shape() const { return reflectors_.right.shape; }
  bool singular() const { return solve_.problem.singular(); }

  const Index above;
  Allocated<ChaseBuffers> buffers;  ///< empty on a worker that runs no sweeps

 private:
  void insert(ColumnBlocks band);
  void run_relay(Relay& relay);
  void deal_reflectors(const Relay& relay, Range columns) const;
  AnyView reflectors_of(Index convoy, Side side) const;

  Solve& solve_;
  BySide<Reflectors>& reflectors_;
  int team_;
  Index convoy_;
  Index pace_;
  Index stored_columns_;
};

}  // namespace eigenstream
