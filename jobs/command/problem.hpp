// What a solving command supplies. run_job does the rest: resources, the output directory, progress and the report.
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "mpi/demand.hpp"
#include "solver/state/checkpoints.hpp"

namespace eigenstream {

class Communicator;
class ResultDirectory;

struct Plan {
  std::string subject;  ///< the size, as in "1000 matrices of 9 x 8"; empty for that of matrix()
  std::string method;
  ScalarType type = ScalarType::float64;
  bool streamed = false;
  std::vector<std::pair<std::string, Index>> blocking;  ///< empty for a method without blocks
  Usage usage;                                          ///< memory per worker, bytes summed over workers
  Index scratch_bytes = 0;                              ///< per worker
  Index checkpoint_bytes = 0;                           ///< 0 for a method that writes none
  Index result_bytes = 0;
  bool result_is_bound = false;  ///< the result's size is known only once the values are
  std::vector<StageEstimate> stages;
  double seconds = 0;
  std::optional<Demand> demand;  ///< where it is not that of work that sizes its own buffers

  Demand device_demand() const { return demand.value_or(Demand::of_buffers(usage.device_peak, seconds)); }
};

/// Eigenvalues or singular values.
struct Spectrum {
  std::vector<double> values;
  Index first_index = 0;      ///< of values[0] among all of the matrix's
  double norm = 0;            ///< ‖A‖₂
  double error_estimate = 0;  ///< absolute, for each value
  Index below_error = 0;      ///< the values that are smaller than that in magnitude
};

/// A further entry of report.json. Dots in its key are nesting.
struct Detail {
  std::string key;
  std::variant<Index, double, std::string, std::vector<Index>, std::vector<double>> value;
};

/// Labels and what the summary says under each.
using Rows = std::vector<std::pair<std::string, std::string>>;

struct Outcome {
  std::optional<Spectrum> spectrum;
  CheckResult check;  ///< unless it passed, the files are kept as *.rejected.*
  /// The cause and the fix of an exit with code 3. If the check passed, the files take their names all the same: this
  /// is for a batch with failed items.
  std::string failure;
  std::string method;            ///< where it is not the plan's
  std::optional<bool> streamed;  ///< where the run found out what the plan could only guess
  Rows rows;
  std::vector<Detail> details;
};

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
