// What a job planned, used and found.
#pragma once

#include <map>
#include <variant>

#include "jobs/solve/progress.hpp"
#include "mpi/demand.hpp"
#include "ooc/checkpoint/job_identity.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {

struct Plan {
  std::string subject;  ///< the size, as in "1000 matrices of 9 x 8"; empty for that of matrix()
  std::string method;
  ScalarType type = ScalarType::float64;
  bool streamed = false;
  std::string dense_because;                            ///< why a sparse input is made dense, if one is
  std::vector<std::pair<std::string, Index>> blocking;  ///< empty for a method without blocks
  Usage usage;                                          ///< memory per worker, bytes summed over workers
  Index scratch_bytes = 0;                              ///< per worker
  Index checkpoint_bytes = 0;                           ///< 0 for a method that writes none
  Index result_bytes = 0;
  Index copy_bytes = 0;          ///< the part of those that is written after the work, in a second format
  bool result_is_bound = false;  ///< the result's size is known only once the values are
  std::vector<StageEstimate> stages;
  double seconds = 0;
  std::optional<Demand> demand;  ///< where it is not that of work that sizes its own buffers

  Demand device_demand() const { return demand.value_or(Demand::of_buffers(usage.device_peak, seconds)); }
};

/// Eigenvalues or singular values.
struct Spectrum {
  std::vector<double> values;
  Index first_index = 0;          ///< of values[0] among all of the matrix's
  double norm = 0;                ///< ‖A‖₂
  double error_estimate = 0;      ///< absolute, for each value
  Index below_error = 0;          ///< the values that are smaller than that in magnitude
  std::vector<double> explained;  ///< of an SVD or a formed matrix, each value's share of the variance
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
  std::map<std::string, double> figures;  ///< for the library's caller, beside those of the check
};

using JobKey = JobIdentity;

/// Sizes by name.
using FileList = std::map<std::string, Index>;

struct Report {
  std::string command;
  JobKey job;
  MatrixInfo matrix;
  Machine machine;
  std::string device_name;
  int ranks = 1;
  int nodes = 1;
  Plan plan;

  ExitCode code = ExitCode::interrupted;  ///< until the run ends otherwise
  std::string error;
  bool resumed = false;
  double seconds = 0;
  std::vector<StageTime> stages;
  Usage usage;  ///< memory is the largest over devices or ranks; bytes are summed
  std::optional<Outcome> outcome;
  FileList files;
  bool beside_earlier = false;  ///< it is rejected, and so is named report.rejected.json: the earlier result stays
};

}  // namespace eigenstream
