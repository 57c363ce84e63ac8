// The serve command: runs a spool's jobs in turn on all ranks, and small ones beside them. Rank 0 alone touches the
// spool.
#include <thread>

#include "jobs/command/commands.hpp"
#include "jobs/command/machine.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/command/stopping.hpp"
#include "jobs/report/console.hpp"
#include "jobs/service/small_jobs.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/io/input/agreement.hpp"

namespace eigenstream {
namespace {

constexpr std::chrono::milliseconds pause_when_idle{100};

constexpr Option server_options[] = {
    {Group::server, "reserve", Option::Kind::text, "SIZE",
     "Of device memory, and of host memory, for the small jobs that run beside a large one; or none (default: 256MiB, "
     "or a sixteenth of the budget if that is less)"},
};

/// Rank 0's part.
class Dispatcher {
 public:
  Dispatcher(const Arguments& server, const Resources& reserve, const std::string& device_name)
      : backlog_(server.operands().front()), turn_(backlog_, Spool::Seat::main) {
    if (reserve.device_bytes > 0) small_jobs_.emplace(backlog_, server, reserve, device_name);
  }

  /// The command line of the job whose turn it is, which is now started; empty if there is none.
  std::vector<std::string> start_next() {
    beside_ = {};
    for (const Index id : backlog_.in_turn()) {
      if (!turn_.start(id)) continue;
      if (small_jobs_) {
        beside_ = std::jthread([this, id](const std::stop_token& stop) { small_jobs_->serve_beside(id, stop); });
      }
      return turn_.job().words;
    }
    return {};
  }

  void update(const ProgressState& progress) { turn_.update(progress); }

  bool finish(const std::optional<Error>& error) {
    beside_.request_stop();
    return turn_.finish(error);
  }

 private:
  Backlog backlog_;
  Turn turn_;
  std::optional<SmallJobs> small_jobs_;
  std::jthread beside_;
};

void serve(const Arguments& arguments, Communicator& processes) {
  const GracefulSignals graceful;
  const std::atomic<int>& signal = stop_signal();
  const double patience = arguments.has("idle-exit") ? parse_duration(arguments.text("idle-exit")) : HUGE_VAL;
  const auto on_any_rank = [&](bool condition) { return processes.max(condition ? 1 : 0) > 0; };
  const ResourceRequest request = resource_request(arguments, {});
  const Placement placement = place_workers(processes, request);
  const Resources reserve = reserve_of(arguments, placement);
  Workshop workshop;
  workshop.set_aside(request, reserve);
  std::optional<Dispatcher> dispatcher;
  if (processes.rank() == 0) {
    dispatcher.emplace(arguments, reserve, placement.device_name);
    log_line("serving " + arguments.operands().front());
  }
  const auto listener = [&](const ProgressState& progress) { dispatcher->update(progress); };

  for (Stopwatch idle; !on_any_rank(signal != 0);) {
    const auto words = broadcast_words(processes, dispatcher ? dispatcher->start_next() : std::vector<std::string>{});
    if (words.empty()) {
      if (on_any_rank(idle.seconds() >= patience)) return;
      std::this_thread::sleep_for(pause_when_idle);
      continue;
    }
    std::optional<Error> error;
    try {
      execute_job(served_job(words, arguments), processes, listener, &workshop);
    } catch (...) {
      error = current_error();
    }
    if (on_any_rank(dispatcher && !dispatcher->finish(error))) {
      throw Error(ExitCode::interrupted, "the server stopped in the middle of a job", "start it again to go on");
    }
    // A device that has failed for good ends the server, and not every job in the queue.
    if (error && error->code() == ExitCode::machine) {
      workshop.clear();
      workshop.place(processes, request);
    }
    idle = {};
  }
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .operands = {"SPOOL"},
          .groups = {Group::server, Group::resources},
          .options = server_options,
          .summary = "Stay resident and run the jobs that are submitted to a spool directory",
          .details =
              "Jobs run in turn, by priority, on all ranks, and small ones run beside a large one. Resource options\n"
              "given here serve the jobs that do not set their own. SIGUSR1, SIGTERM and SIGINT stop the server;\n"
              "unfinished jobs wait for the next.\n",
          .examples =
              "  eigenstream serve ~/spool\n"
              "  srun --mpi=pmix eigenstream serve ~/spool --idle-exit 10m\n",
          .run = serve};
}

}  // namespace eigenstream
