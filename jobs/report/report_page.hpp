// report.html: the spectrum, and the run's figures against its plan, on one page that needs no other file.
#pragma once

#include <string>

#include "jobs/report/report.hpp"

namespace eigenstream {

/// The report has an outcome.
std::string report_page(const Report& report);

}  // namespace eigenstream
