#include "jobs/service/small_jobs.hpp"

#include <fmt/core.h>

#include <condition_variable>

#include "jobs/command/machine.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/command/stopping.hpp"
#include "jobs/report/console.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

constexpr Index usual_reserve = 256 * mebibyte;
constexpr Index reserves_in_budget = 16;

/// By its plan, within the reserve.
constexpr double longest_small_job = 2;

/// A job that ends within this time is not worth overtaking.
constexpr double head_start = 0.3;
constexpr double seconds_between_looks = 0.05;

/// Returns false as soon as a stop is requested.
bool rest(const std::stop_token& stop, double seconds) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

Resources reserve_of(const Arguments& server, const Placement& placement) {
  const std::string given = server.text("reserve");
  const auto part_of = [&](Index budget) -> Index {
    if (given.empty()) return std::min(usual_reserve, budget / reserves_in_budget);
    const Index bytes = given == "none" ? 0 : parse_size(given);
    if (bytes > budget / 2) {
      throw usage_error(fmt::format("--reserve {} is more than half of a budget of {}", given, format_bytes(budget)),
                        "lower it, or raise --device-memory and --host-memory");
    }
    return bytes;
  };
  // One thread leaves the cores to the large job, and keeps OpenBLAS from resizing the thread pool under it.
  return {.kind = placement.smallest.kind,
          .gpu = placement.workers.front().gpu,
          .device_bytes = part_of(placement.smallest.device_bytes),
          .host_bytes = part_of(placement.smallest.host_bytes),
          .threads = 1,
          .urgent = true};
}

SmallJobs::SmallJobs(Backlog& backlog, const Arguments& server, const Resources& reserve, std::string device_name)
    : backlog_(backlog), server_(server), reserve_(reserve), device_name_(std::move(device_name)) {
  reserved_.prepare(reserve_);
}

Placement SmallJobs::place(Communicator& /*processes*/, const ResourceRequest& request) {
  const ResourceRequest usual = resource_request(server_, {});
  if (request.device.value_or(reserve_.kind) != reserve_.kind || request.gpus != usual.gpus ||
      request.emulated_fp64 != usual.emulated_fp64) {
    throw usage_error("the job asks for other devices than the reserve's");
  }
  Resources worker = reserve_;
  worker.device_bytes = std::min(worker.device_bytes, request.device_bytes.value_or(worker.device_bytes));
  worker.host_bytes = std::min(worker.host_bytes, request.host_bytes.value_or(worker.host_bytes));
  worker.scratch = request.scratch;
  return {.workers = {worker}, .smallest = worker, .total_workers = 1, .nodes = 1, .device_name = device_name_};
}

void SmallJobs::serve_beside(Index large, const std::stop_token& stop) noexcept {
  passed_over_ = {large};
  places_.clear();
  try {
    for (double pause = head_start; rest(stop, pause) && stop_signal() == 0;) {
      const auto id = choose(large);
      const Stopwatch clock;
      if (id) run(*id);
      // Resting as long as a job took leaves the large one half of the time, however many are waiting.
      pause = id ? clock.seconds() : seconds_between_looks;
    }
  } catch (...) {
    log_line(fmt::format("warning: small jobs now wait for job {}: {}", large, current_error().what()));
  }
}

std::optional<Index> SmallJobs::choose(Index large) {
  const std::vector<Index> ids = backlog_.in_turn();
  for (auto id = ids.begin(); id != ids.end(); ++id) {
    if (!passed_over_.insert(*id).second) continue;
    const auto comes_first = [&](Index other) { return depend(other, *id); };
    if (!comes_first(large) && std::none_of(ids.begin(), id, comes_first) && is_small(*id)) return *id;
  }
  return std::nullopt;
}

const SmallJobs::Places& SmallJobs::places_of(Index id) {
  const auto [entry, is_new] = places_.try_emplace(id);
  const auto queued = is_new ? backlog_.spool().find(id) : std::nullopt;
  try {
    if (queued && !queued->words.empty()) {
      const Arguments job = served_job(queued->words, server_);
      entry->second.output = place_of(job.text("output"));
      for (const auto& input : job.inputs()) entry->second.inputs.push_back(place_of(input));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job reports it in its own turn
  }
  return entry->second;
}

/// Whether the order of two jobs may matter, because one reads or writes in the other's output directory.
bool SmallJobs::depend(Index first, Index second) {
  const auto touches = [](const Places& job, const std::string& directory) {
    const auto within = [&](const std::string& place) { return !directory.empty() && place.starts_with(directory); };
    return job.output == directory || std::ranges::any_of(job.inputs, within);
  };
  return touches(places_of(first), places_of(second).output) || touches(places_of(second), places_of(first).output);
}

bool SmallJobs::is_small(Index id) {
  const auto queued = backlog_.spool().find(id);
  if (!queued || queued->words.empty()) return false;
  try {
    SelfCommunicator alone;
    const Plan plan = plan_job(served_job(queued->words, server_), alone, this).plan;
    // Only the main thread may call MPI.
    return plan.seconds <= longest_small_job && plan.scratch_bytes == 0 && plan.method != "scalapack";
  } catch (const std::exception&) {
    return false;
  }
}

void SmallJobs::run(Index id) {
  Turn turn(backlog_, Spool::Seat::beside);
  if (!turn.start(id)) return;
  std::optional<Error> error;
  try {
    SelfCommunicator alone;
    execute_job(
        served_job(turn.job().words, server_), alone, [&](const ProgressState& state) { turn.update(state); }, this);
  } catch (...) {
    error = current_error();
  }
  // No job is to fail for having been tried in less memory than its due.
  if (error && (error->code() == ExitCode::usage || error->code() == ExitCode::machine)) {
    log_line(fmt::format("job {}: waits for its own turn, after: {}", id, error->what()));
    turn.give_up();
  } else {
    turn.finish(error);
  }
}

}  // namespace eigenstream
