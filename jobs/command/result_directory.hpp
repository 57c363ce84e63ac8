// The output directory of a solving command. Results are written under partial names, and an earlier result
// stays until the new one has passed its check. A report that says "ok" describes the files beside it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "jobs/command/arguments.hpp"
#include "jobs/report/report.hpp"
#include "jobs/solve/dense.hpp"
#include "ooc/checkpoint/lock.hpp"
#include "ooc/checkpoint/store.hpp"
#include "ooc/io/export/export.hpp"
#include "ooc/io/input_files.hpp"

namespace eigenstream {

/// Any worker may ask for paths. The rest is for worker 0 of the whole run.
class ResultDirectory {
 public:
  /// `job` must outlive it, and may gain entries meanwhile.
  ResultDirectory(const Arguments& arguments, const JobKey& job);

  const std::filesystem::path& path() const { return path_; }

  /// Where tiles spill.
  const std::filesystem::path& scratch() const { return scratch_; }

  std::filesystem::path checkpoints() const { return path_ / "checkpoint"; }

  /// Keeps other runs out from now on, if the directory exists and can be written. Otherwise claim() does.
  void lock();

  /// Whether the result or the checkpoint here is this job's if, and only if, the inputs' contents are the same.
  bool asks_for_contents() const;

  /// Of this job's checkpoint; empty if there is none. Throws a usage error for another job's or a damaged one, unless
  /// --force is given: claim() then discards it.
  CheckpointNumbers find_checkpoint();

  /// Removes this job's checkpoint, where a run was killed after its result was complete.
  void tidy() const;

  /// Whether this job's whole result is there already, and --force is not given.
  bool finished() const;

  /// Makes the directory ready. Throws a usage error, having changed nothing, if the job would touch an input or,
  /// without --force, another job's result. The input's row labels, if it has any, join the result as labels.txt.
  void claim(const std::vector<InputFile>& inputs, const std::vector<std::string>& row_labels);

  /// Throws a usage error unless that much more fits on the disks, beside an earlier result.
  void reserve(Index result_bytes, Index scratch_bytes = 0, Index checkpoint_bytes = 0);

  /// Gives the partial files their names, lists them in the report and writes it. A result that failed its check is
  /// kept under names that no script expects, "values.rejected.npy", and replaces no earlier one.
  void commit(Report& report);

  /// Records a run that ended without a result.
  void abandon(const Report& report);

 private:
  std::optional<StoredReport> stored_report(const std::filesystem::path& name) const;
  void remove_partial_files() const;
  void remove_empty_scratch() const;

  std::filesystem::path path_;
  std::filesystem::path scratch_;
  const JobKey& job_;
  bool force_;
  bool resuming_ = false;
  std::optional<DirectoryLock> lock_;
  std::vector<std::string> names_;
  std::vector<std::filesystem::path> earlier_;  ///< the files of the result that this job replaces
};

inline ResultFormat result_format(const Arguments& arguments) {
  return result_format_choices.parse(arguments.text("output-format"));
}

/// One worker's. Each array is a .npy file of its name, which stays partial. The solver compares the vectors that it
/// finds there with its checkpoint, and makes them again if they differ.
Results results_in(const std::filesystem::path& directory, Communicator& workers);

}  // namespace eigenstream
