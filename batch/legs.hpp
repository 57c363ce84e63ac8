// A job that can be stopped goes through its items in legs of a second or two, which the workers share. Between legs
// the finished items are the first so many, and lie in the result files, so any workers can go on from there.
#pragma once

#include "batch/stack_file.hpp"
#include "batch/summary.hpp"
#include "ooc/checkpoint/pause.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::batch {

/// More than a batch's checkpoint takes beside the result files.
constexpr Index checkpoint_bytes = 4096;

/// Finishes this worker's part of a leg. `weight` is the share of the stage's progress that each of its items has.
using LegWork = std::function<void(Range items, double weight)>;

/// Such as "item 512".
std::string describe_checkpoint(const CheckpointNumbers& numbers);

/// One for each worker. All calls are collective.
class Legs {
 public:
  /// Opens the result files together. It gives none if asked to attach to files that are not all there.
  using Open = std::function<std::vector<StackWriter>(NpySink::Start)>;

  /// Continues the store's checkpoint if the files still hold what it finished, and otherwise starts them afresh.
  Legs(Communicator& workers, CheckpointStore& store, const StopOptions& stop, const Pauser::Log& log,
       const Open& open);

  std::vector<StackWriter>& files() { return files_; }

  /// Runs the items that are left, in whole `chunk`s, and pauses between the legs.
  void run(Ledger& ledger, Index chunk, const LegWork& work);

 private:
  std::uint64_t sum_over_files(const std::function<std::uint64_t(const StackWriter&)>& checksum) const;
  double leg_seconds() const;
  void save(const Ledger& ledger);
  void restore(Ledger& ledger) const;

  Communicator& workers_;
  StopOptions stop_;
  Pauser pauser_;
  std::vector<StackWriter> files_;
  Index start_;
  std::uint64_t start_checksum_ = 0;
};

/// Collective. Runs the ledger's items in legs, or without them this worker's whole share at once.
void run_items(Communicator& workers, Legs* legs, Ledger& ledger, Index chunk, const LegWork& work);

}  // namespace eigenstream::batch
