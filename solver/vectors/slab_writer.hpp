// The end of every method: fixes each vector's sign, checks it, and sends it to its sink.
#pragma once

#include "solver/check/check.hpp"
#include "solver/vectors/signs.hpp"

namespace eigenstream {

struct OverlapFactor;

struct VectorOutput {
  Side side = Side::symmetric;
  Sink* sink = nullptr;
  bool conjugated = false;  ///< the sink takes the vectors' conjugates
};

/// One for each side that the problem keeps. The first decides the signs.
using VectorOutputs = std::vector<VectorOutput>;

/// How the eigenvectors of one pass over a pencil become the caller's.
struct VectorFrame {
  const Source* overlap = nullptr;  ///< the B that they are orthonormal in; null for the identity
  std::span<const double> scaling;  ///< of their rows; may be empty
  double inverted = 0;              ///< u if the pass's values are −μ, and its vectors are multiplied by √(u/μ)
  std::optional<Index> origin;      ///< the index of the sink's first column, unless it is the first wanted one
  AnyMatrix* sum = nullptr;         ///< the orthogonality check's P, carried from pass to pass
  bool saved_sum_is_of_standard_form = false;  ///< as in version 1 of the checkpoint, which has Lᴴ·P
  bool transient = false;                      ///< the sink does not outlast the run
};

struct WriterBuffers {
  WriterBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  BySide<std::optional<CheckBuffers>> check;
  Phases phases;
  AnyView mailboxes;  ///< for the overlap matrix's factor
  AnyView row_factors;
  AnyView column_factors;
};

/// What a writer is to write. All of it outlives the writer.
struct WriterJob {
  const ProblemSize& problem;
  const Fingerprint& fingerprint;
  std::span<const double> spectrum;  ///< all the values of the scaled matrix
  Range wanted;                      ///< the indices in it of the vectors
  VectorOutputs outputs;
  const OverlapFactor* overlap = nullptr;
  VectorFrame frame;
};

class SlabWriter {
 public:
  SlabWriter(Context& context, WriterJob what, const Blocking& blocking);

  /// Collective, once per round, as stages of their own, of whose work `share` is this round's part. The slabs may be
  /// empty, and may be overwritten after the returned event.
  [[nodiscard]] Event write(const BySide<AnyView>& slabs, Index first, double share = 1);

  /// Collective. Waits until the sinks have everything, and completes the result's check.
  void finish(SolverResult& result);

  bool checking() const { return !job.fingerprint.probes[job.outputs.front().side].empty(); }

  /// The sinks' column for the vector of an index.
  Index column_of(Index index) const { return index - job.frame.origin.value_or(job.wanted.begin); }

  /// Collective. The orthogonality check's P so far; empty without a check.
  AnyMatrix gather_sum(Side side) const;

  const WriterJob job;
  /// The state between rounds, with each side's own_sum.
  VectorErrors errors;
  Allocated<WriterBuffers> buffers;

 private:
  void undo_reduction(AnyView slab, Index first, double share);
  Event send(const BySide<AnyView>& slabs, Index first);
  void check_residuals(const BySide<AnyView>& slabs, Index first);
  double residual_unit() const;

  Context& context_;
};

}  // namespace eigenstream
