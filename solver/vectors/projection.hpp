// Zᴴ·Y for the eigenvectors Z. The direct method passes Y through its factors in the other direction, and never makes
// a vector. The other methods make them, and write them to the Projection.
#pragma once

#include <mutex>

#include "solver/check/check.hpp"
#include "solver/tree/ascent.hpp"

namespace eigenstream {

/// One for each worker.
class Projection final : public Sink {
 public:
  /// `y` is on the host, has the working type, and outlives it.
  explicit Projection(AnyConstView y) : y_(y) {}

  AnyConstView y() const { return y_; }

  /// Makes room for the rows of so many vectors.
  Projection& open(Index count);
  /// This worker's terms.
  AnyView terms() { return result_.view(); }

  /// Takes a block of the vectors.
  void write(Index row, Index col, AnyConstView block) override;
  /// Takes this worker's share of vectors that have been written elsewhere.
  void take_written(Communicator& workers, const Source& vectors);

  /// Collective. Adds up the workers' terms.
  AnyMatrix finish(Communicator& workers);

 private:
  AnyConstView y_;
  AnyMatrix result_;
  std::mutex mutex_;
};

/// The columns that pass through the factors: the probes, and then Y.
inline Index projected_columns(const ProblemSize& problem) { return 2 * probe_count + problem.projected; }

struct ProjectionBuffers {
  ProjectionBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  AnyView slab;
  AnyView mailboxes;
  std::span<std::byte> scratch;  ///< the reflectors' and then the tree's
};

/// Collective. `rotations` are in the order of the reductions. Gives `projection` the rows of the result's values, and
/// completes the result's check from the probes, which go the same way.
void project_through_factors(Solve& solve, std::span<const Rotation> rotations, const Tree& tree,
                             const Fingerprint& fingerprint, Projection& projection, SolverResult& result);

}  // namespace eigenstream
