#include "jobs/service/backlog.hpp"

#include <fmt/core.h>

#include "jobs/command/commands.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/report/console.hpp"

namespace eigenstream {
namespace {

constexpr double seconds_between_updates = 1;

Error cancellation() { return {ExitCode::interrupted, "the job was cancelled"}; }

}  // namespace

Backlog::Backlog(const std::filesystem::path& path) : spool_(path, Spool::Open::or_create) {
  try {
    lock_.emplace(path);
  } catch (const Error& error) {
    const std::string message = error.what();
    throw Error(error.code(), message.substr(0, message.rfind("; wait")), "a spool has one server at a time");
  }
  for (const auto seat : {Spool::Seat::main, Spool::Seat::beside}) spool_.mark_idle(seat);
}

/// Each job's file is read once for its priority, however long the job waits.
std::vector<Index> Backlog::in_turn() {
  std::vector<Index> ids = spool_.queued_ids();
  std::map<Index, Index> waiting;
  for (const Index id : ids) {
    waiting[id] = priorities_.contains(id) ? priorities_[id] : spool_.find(id).value_or(SpoolJob{}).priority;
  }
  priorities_ = std::move(waiting);
  std::ranges::sort(ids, [&](Index a, Index b) { return std::pair(priorities_[b], a) < std::pair(priorities_[a], b); });
  return ids;
}

bool Turn::start(Index id) {
  const Spool& spool = backlog_.spool();
  backlog_.confirm();
  auto found = spool.find(id);
  if (!found) return false;
  job_ = std::move(*found);
  if (job_.has_ended()) {
    spool.end(job_, seat_);
    return false;
  }
  clock_ = {};
  last_update_ = -seconds_between_updates;
  spool.mark_running(id, {"starting"}, seat_);
  if (job_.words.empty() || spool.cancel_requested(id)) {
    finish(job_.words.empty() ? usage_error(job_.error) : cancellation());
    return false;
  }
  log_line(fmt::format("job {}: started{}", id, seat_ == Spool::Seat::beside ? " beside a larger one" : ""));
  return true;
}

void Turn::update(const ProgressState& progress) {
  if (clock_.seconds() - last_update_ < seconds_between_updates) return;
  last_update_ = clock_.seconds();
  if (backlog_.spool().cancel_requested(job_.id)) throw cancellation();
  backlog_.spool().mark_running(job_.id, progress, seat_);
}

bool Turn::finish(const std::optional<Error>& error) {
  using enum SpoolJob::State;
  backlog_.confirm();
  job_.code = error ? error->code() : ExitCode::ok;
  if (job_.code == ExitCode::interrupted && !backlog_.spool().cancel_requested(job_.id)) {
    give_up();
    return false;
  }
  job_.state = !error ? ok : job_.code == ExitCode::interrupted ? cancelled : failed;
  job_.error = job_.state == failed ? error->what() : "";
  job_.seconds = clock_.seconds();
  backlog_.spool().end(job_, seat_);
  log_line(fmt::format("job {}: {}{}{}", job_.id, name_of(job_.state), job_.error.empty() ? "" : ": ", job_.error));
  return true;
}

Arguments served_job(const std::vector<std::string>& words, const Arguments& server) {
  find_solving_command(words);
  Arguments job = parse_command_line(words);
  require_unattended(job);
  job.erase("time-limit");  // it counts from the start of the program, which is the server
  job.inherit(server);
  return job;
}

}  // namespace eigenstream
