// Progress with the time remaining: a bar on a terminal, plain lines in a log.
#pragma once

#include "jobs/solve/progress.hpp"

namespace eigenstream {

/// Shows each state and passes it on to `next`, which may be empty. The bar goes with the last copy of the listener.
ProgressListener progress_bar(ProgressListener next = {});

/// Logs a line without garbling the bar.
void log_over_bar(const std::string& line);

}  // namespace eigenstream
