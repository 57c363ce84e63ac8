// The end of every method: fixes each vector's sign, checks it, and sends it to its sink.
#pragma once

#include "solver/check.hpp"
#include "solver/phases.hpp"

namespace eigenstream {

struct OverlapFactor;

struct VectorOutput {
  Side side = Side::symmetric;
  Sink* sink = nullptr;
  bool conjugated = false;  ///< the sink takes the vectors' conjugates
};

/// One for each side that the problem keeps. The first decides the signs.
using VectorOutputs = std::vector<VectorOutput>;

struct WriterBuffers {
  WriterBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  BySide<std::optional<CheckBuffers>> check;
  Phases phases;
  AnyView mailboxes;  ///< for the overlap matrix's factor
};

/// What a writer is to write. All of it outlives the writer.
struct WriterJob {
  const ProblemSize& problem;
  const Fingerprint& fingerprint;
  std::span<const double> spectrum;  ///< all the values of the scaled matrix
  Range wanted;                      ///< the indices in it of the sinks' columns
  VectorOutputs outputs;
  const OverlapFactor* overlap = nullptr;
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

  const WriterJob job;
  /// The state between rounds, with each side's own_sum.
  VectorErrors errors;
  Allocated<WriterBuffers> buffers;

 private:
  Event send(const BySide<AnyView>& slabs, Index first);
  void check_residuals(const BySide<AnyView>& slabs, Index first);
  double residual_unit() const;

  Context& context_;
};

}  // namespace eigenstream
