// The vectors that a run has finished stay in their sinks, and a checkpoint knows them by their checksums.
#pragma once

#include "solver/state/solve.hpp"
#include "solver/vectors/slab_writer.hpp"

namespace eigenstream {

constexpr const char* lost_vectors_warning =
    "warning: the vectors written so far are missing or damaged, and are made again";

/// Collective. Makes the sinks durable, and reads back one checksum for each column, over all of them.
std::vector<std::uint64_t> checksum_vectors(const SolveSetup& solve, const VectorOutputs& outputs, Range columns);

/// A writer's state between rounds.
class WrittenVectors {
 public:
  WrittenVectors(const Solve& solve, SlabWriter& writer) : solve_(solve), writer_(writer) {}

  Index unsaved_bytes(Index finished) const;
  void save(Index finished);

  /// Returns how many need not be made again.
  Index restore();

 private:
  std::vector<std::uint64_t> checksum(Range vectors) const;

  const Solve& solve_;
  SlabWriter& writer_;
  std::vector<std::uint64_t> checksums_;
};

}  // namespace eigenstream
