// A spool: the directory through which jobs reach a server, with no open port. docs/jobs.md describes its files.
// Every change is one rename, mkdir or unlink, so that a process may be killed at any moment.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "jobs/solve/progress.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {

struct SpoolJob {
  enum class State : std::uint8_t { queued, running, ok, failed, cancelled };

  Index id = 0;
  Index priority = 0;
  std::vector<std::string> words;  ///< its command line; empty if its file is malformed, and `error` says how
  State state = State::queued;
  ProgressState progress;  ///< while it runs
  ExitCode code = ExitCode::ok;
  std::string error;
  double seconds = 0;  ///< of its last run

  bool has_ended() const { return state != State::queued && state != State::running; }
};

std::string_view name_of(SpoolJob::State state);

class Spool {
 public:
  enum class Open : std::uint8_t { existing, or_create };
  /// A small job may run beside the one whose turn it is.
  enum class Seat : std::uint8_t { main, beside };

  /// Throws a usage error for a directory that is no spool, is of a later format, or is not this user's alone.
  Spool(std::filesystem::path path, Open how);

  const std::filesystem::path& path() const { return path_; }

  /// Returns the id, once the job is on stable storage. Any number of processes may submit at once.
  Index submit(const std::vector<std::string>& words, Index priority) const;

  void request_cancel(Index id) const;
  bool cancel_requested(Index id) const;

  /// Whether a server has shown a sign of life lately.
  bool served() const;

  /// Ascending.
  std::vector<Index> queued_ids() const { return ids_in("queue"); }
  std::optional<SpoolJob> find(Index id) const;
  std::vector<SpoolJob> jobs() const;

  // For the server alone. A job stays in the queue until it has ended.

  void mark_running(Index id, const ProgressState& progress, Seat seat) const;
  void mark_idle(Seat seat) const;
  void end(const SpoolJob& job, Seat seat) const;

 private:
  std::filesystem::path file(const char* folder, Index id) const;
  std::filesystem::path file(Seat seat) const;
  std::vector<Index> ids_in(const char* folder) const;

  std::filesystem::path path_;
  std::filesystem::path root_;  ///< within it, named after the format
};

std::string status_json(bool served, const std::vector<SpoolJob>& jobs);

}  // namespace eigenstream
