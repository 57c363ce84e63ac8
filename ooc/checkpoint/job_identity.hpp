// What makes two runs the same job: their options, and the contents of the files that they read.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace eigenstream {

/// All that decides a job's result, as names and values that a message can show. An input file has three entries that
/// say where it was: "NAME", "NAME size" and "NAME time of change". An HDF5 file may have "NAME dataset".
using JobIdentity = std::map<std::string, std::string>;

/// These are of all the files that the job reads. A job that reads none lacks them, and so does one of release 0.1.0.
namespace identity_entry {
constexpr const char* bytes = "input bytes";
constexpr const char* contents = "input contents";  ///< missing until the files have been hashed
constexpr const char* stamp = "input stamp";        ///< while it stays the same, so do the contents
}  // namespace identity_entry

struct JobDifference {
  std::string entry;
  std::string before;
  std::string now;
};

/// None for the same job. It goes by the contents where both have them, else by the stamps, and else by where the files
/// were.
std::vector<JobDifference> job_differences(JobIdentity stored, JobIdentity current);

/// Whether only the contents, which `current` lacks, can tell.
bool hangs_on_contents(const JobIdentity& stored, const JobIdentity& current);

/// "--largest was unset and is now 5, ...".
std::string describe(const std::vector<JobDifference>& differences);

}  // namespace eigenstream
