// The server's side of a spool: whose turn it is, and the record of a job from its start to its end. For rank 0 alone.
#pragma once

#include <map>

#include "jobs/command/arguments.hpp"
#include "jobs/service/spool.hpp"
#include "ooc/checkpoint/lock.hpp"

namespace eigenstream {

class Backlog {
 public:
  /// Makes the spool if need be, and keeps other servers away from it.
  explicit Backlog(const std::filesystem::path& path);

  const Spool& spool() const { return spool_; }

  /// Throws if another server has taken the spool over.
  void confirm() const { lock_->confirm(); }

  /// The jobs that have not ended: the highest priority first, and the oldest among equals. For one thread at a time.
  std::vector<Index> in_turn();

 private:
  Spool spool_;
  std::optional<DirectoryLock> lock_;
  std::map<Index, Index> priorities_;
};

/// One attempt at a job. Two may be under way at once, in different seats and on different threads.
class Turn {
 public:
  Turn(const Backlog& backlog, Spool::Seat seat) : backlog_(backlog), seat_(seat) {}

  /// False if the job is not to run: it is gone, or is malformed or cancelled and has now been ended.
  bool start(Index id);
  const SpoolJob& job() const { return job_; }

  /// Throws once the job has been cancelled.
  void update(const ProgressState& progress);

  /// Returns false if the job was interrupted. It then stays in the queue for the next server.
  bool finish(const std::optional<Error>& error);

  /// Leaves the job in the queue.
  void give_up() const { backlog_.spool().mark_idle(seat_); }

 private:
  const Backlog& backlog_;
  Spool::Seat seat_;
  SpoolJob job_;
  Stopwatch clock_;
  double last_update_ = 0;
};

/// A queued job's arguments, completed with the server's.
Arguments served_job(const std::vector<std::string>& words, const Arguments& server);

}  // namespace eigenstream
