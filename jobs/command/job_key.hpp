// What a job is: its command, the options that decide its result, and the contents of the files that it reads.
#pragma once

#include <optional>

#include "jobs/command/arguments.hpp"
#include "jobs/solve/job.hpp"

namespace eigenstream {

/// Collective. Throws a usage error unless the ranks' arguments agree, but for their devices, budgets and scratch
/// directories, and for the names of a job's input files, whose contents JobInputs compares.
void require_same_arguments(Communicator& processes, const Arguments& arguments);

/// The size of all the files that a job reads.
Index input_bytes(const JobIdentity& job);

/// The files that a job reads, and its identity by them.
class JobInputs {
 public:
  /// Calls `open`, which opens the inputs.
  JobInputs(const Arguments& arguments, const std::function<void()>& open);

  /// With the --input-list, whose contents are no part of the job.
  std::vector<InputFile> files() const;

  /// Collective. Has `job` watch the files, which identity() needs.
  InputWatch& watch(Job& job, Communicator& processes);

  /// Without the contents, which takes no time.
  const JobIdentity& stamped_identity() const { return identity_; }

  /// Collective, as InputWatch::digests.
  JobIdentity identity(Communicator& ranks, bool speaks = true);

 private:
  /// A file's place in the job: that of a named input, or that of a file which a reader found by itself.
  struct Role {
    std::size_t file;
    std::string name;  ///< in a directory that is an input; other names do not matter
  };

  std::string digest_by_roles(const std::vector<Digest>& of_files) const;

  JobIdentity identity_;
  std::vector<InputFile> files_;
  std::optional<InputFile> list_;
  std::vector<Role> roles_;
  InputWatch* watch_ = nullptr;
};

}  // namespace eigenstream
