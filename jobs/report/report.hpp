// What a run planned, used and found, and report.json, which keeps it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobs/command/problem.hpp"
#include "jobs/solve/progress.hpp"
#include "ooc/checkpoint/job_identity.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {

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

/// "ok", "interrupted" or "failed".
std::string_view status_of(ExitCode code);

std::string report_json(const Report& report);

/// The part of the report that is known before the run.
std::string plan_json(const Report& report);

/// What an earlier run's report.json tells a later one.
struct StoredReport {
  bool ok = false;
  FileList files;
  JobKey job;
  bool single = false;  ///< the working precision
  Index value_count = 0;
  double norm = 0;  ///< of A, with an overlap matrix too
  double tolerance = 0;
  std::vector<Pass> passes;
  Index left_out = 0;
  double bound = 0;  ///< of the run's own check
  Index failed_items = 0;
  Index frames = 0;
};

/// Empty if `text` is not one of this program's reports.
std::optional<StoredReport> parse_report(const std::string& text);

}  // namespace eigenstream
