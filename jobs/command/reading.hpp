// From options to the way in which an input is read.
#pragma once

#include <filesystem>

#include "jobs/command/arguments.hpp"
#include "ooc/io/input/open.hpp"
#include "ooc/io/input/reader_budget.hpp"

namespace eigenstream {

/// For a command that computes on the input, and so gives it only a part of the host budget.
ReadOptions reading_for(const Arguments& arguments, const Resources& worker);

/// For the inputs of one job, of which the first is the largest. The options that describe a file go to the first input
/// whose format takes them.
std::vector<ReadOptions> share_reading(const std::vector<std::string>& inputs, const ReadOptions& reading);

/// For a command that only reads and writes files, on one process. Half of the host budget is the input's, and the
/// command may use as much again.
ReadOptions reading_alone(const Arguments& arguments, const std::filesystem::path& usual_scratch);

}  // namespace eigenstream
