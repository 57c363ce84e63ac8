// What a solving command supplies. run_job does the rest: resources, the output directory, progress and the report.
#pragma once

#include "jobs/solve/record.hpp"
#include "solver/state/checkpoints.hpp"

namespace eigenstream {

class Communicator;
class ResultDirectory;

/// One for each process, shared by its workers.
class Problem {
 public:
  virtual ~Problem() = default;

  virtual const MatrixInfo& matrix() const = 0;

  /// About the inputs, for the log.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// solve() follows the last plan made. `resume` is empty without a checkpoint.
  virtual Plan plan(const Machine& machine, const StopOptions& stop, const CheckpointNumbers& resume) = 0;

  /// Where a checkpoint of this problem stands, for the log.
  virtual std::string describe_checkpoint(const CheckpointNumbers& numbers) const {
    return describe(resume_point(numbers));
  }

  /// Collective. Leaves each result file complete and flushed, under its partial name.
  virtual Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                        Checkpoints& checkpoints) const = 0;
};

}  // namespace eigenstream
