// report.json, which keeps what a run planned, used and found.
#pragma once

#include "jobs/solve/record.hpp"

namespace eigenstream {

/// The project's version: "0.1.0".
std::string_view version();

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
