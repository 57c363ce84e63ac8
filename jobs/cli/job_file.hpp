// Job files: INI with a section for each job, whose keys are the command line's long option names.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jobs/command/arguments.hpp"

namespace eigenstream {

struct NamedJob {
  std::string name;
  Index line = 0;  ///< of its section's heading
  Arguments arguments;
  std::vector<std::string> inputs;  ///< all that it reads
};

/// The jobs in the file's order, complete, with their paths taken as relative to the file. Throws a usage error that
/// names the line.
std::vector<NamedJob> read_job_file(const std::filesystem::path& path);

}  // namespace eigenstream
