// The --trace option: writes all workers' spans in the Trace Event Format, which Perfetto opens.
#pragma once

#include <filesystem>

#include "jobs/solve/progress.hpp"
#include "ooc/comm/communicator.hpp"

namespace eigenstream {

/// Collective. `workers` are this process's. A file that cannot be written costs a warning, and not the result.
void write_trace(Communicator& processes, std::vector<std::vector<TracedSpan>> workers,
                 const std::filesystem::path& file);

}  // namespace eigenstream
