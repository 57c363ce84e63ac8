// The plan and the closing summary, as people read them.
#pragma once

#include <string>

#include "jobs/report/report.hpp"

namespace eigenstream {

/// "eig of a.npy (4000 x 4000, float64) by the direct method, streamed".
std::string headline(const Report& report);

std::string describe_devices(const Report& report);

std::string describe_check(const CheckResult& check);

/// The values, the check and the error. The report has an outcome.
Rows result_rows(const Report& report);

std::string plan_text(const Report& report);

/// The report has an outcome.
std::string summary_text(const Report& report, const std::string& directory);

}  // namespace eigenstream
