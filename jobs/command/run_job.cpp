#include "jobs/command/run_job.hpp"

#include <fmt/core.h>

#include "jobs/command/job_key.hpp"
#include "jobs/command/machine.hpp"
#include "jobs/command/problem.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/stopping.hpp"
#include "jobs/report/console.hpp"
#include "jobs/report/progress_bar.hpp"
#include "jobs/report/summary.hpp"
#include "jobs/report/trace.hpp"
#include "jobs/solve/assess.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/io/file.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream {
namespace {

constexpr int minutes_to_wait_for_room = 10;

void refuse_after_signal() {
  if (stop_signal() == 0) return;
  throw Error(ExitCode::interrupted, "stopped by a signal before the work began", "run the same command again");
}

Caller caller_of(const Arguments& arguments, const Communicator& processes, const ProgressListener& listener) {
  Caller caller = console_caller(processes, listener);
  caller.traces = arguments.has("trace");
  return caller;
}

/// A job whose result, checkpoints and report go to a directory.
class DirectoryJob final : public Job {
 public:
  DirectoryJob(const Arguments& arguments, Communicator& processes, Venue& venue, const ProgressListener& listener = {})
      : Job(processes, venue, caller_of(arguments, processes, listener)),
        arguments_(arguments),
        directory_(arguments, report_.job),
        stop_(stop_options(arguments)) {
    report_.command = arguments.command().name;
    rejected_place_ = directory_.path();
  }

  const Report& open_and_plan() {
    open();
    return plan(planner({}));
  }

  void dry_run() {
    open_and_plan();
    log_placement();
    if (leads()) print(arguments_.has("json") ? plan_json(report_) : plan_text(report_));
  }

  Work execute() {
    if (describes_cluster(arguments_)) {
      throw usage_error("options such as --nodes and --gpu-memory describe a cluster to plan for",
                        "add --dry-run, or leave them out: a run uses what its launcher gives it");
    }
    on_leader([&] {
      refresh_path(directory_.checkpoints());
      directory_.lock();
    });
    open();
    identify();
    if (leader_finds([&] { return directory_.finished(); })) {
      announce_finished();
      return Work::none;
    }
    resume_ = find_checkpoint();
    run(planner(resume_),
        [&](Context& context, int local_index) { return solve_with_checkpoints(context, local_index); });
    return Work::done;
  }

 private:
  bool leads() const { return processes_.rank() == 0; }

  /// Finds the devices and opens the inputs.
  void open() {
    const ResourceRequest request = resource_request(arguments_, directory_.scratch());
    const bool elsewhere = describes_cluster(arguments_);
    place(elsewhere ? place_on_cluster(arguments_, request) : venue_.place(processes_, request),
          machine_to_plan_for(arguments_));
    if (elsewhere) report_.ranks = placement().total_workers;
    together(processes_, [&] {
      // Another node may have made an input since this one last looked for it.
      for (const std::string& input : arguments_.inputs()) refresh_path(input);
      ReadOptions reading = reading_for(arguments_, placement().smallest);
      if (leads()) reading.log = log_line;
      inputs_.emplace(arguments_, [&] { problem_ = arguments_.command().open(arguments_, reading); });
      report_.job = inputs().stamped_identity();
      make_room_to_read(problem_->matrix());
    });
  }

  Planner planner(const CheckpointNumbers& resume) {
    return [this, resume](const Machine& machine) {
      Plan plan = problem_->plan(machine, stop_, resume);
      count_file_time(plan, machine, input_bytes(report_.job), !resume.empty());
      return plan;
    };
  }

  void on_leader(const std::function<void()>& work) {
    together(processes_, [&] {
      if (leads()) work();
    });
  }

  bool leader_finds(const std::function<bool()>& holds) { return processes_.max(leads() && holds() ? 1 : 0) > 0; }

  JobInputs& inputs() { return inputs_.value(); }

  /// Waits for the inputs' contents only if that is quick, or they must tell whose work is in the directory.
  void identify() {
    const bool quick = inputs().watch(*this, processes_).quick();
    if (!quick && !leader_finds([&] { return directory_.asks_for_contents(); })) return;
    if (!quick && leads()) log_line("the input was moved, touched or changed, so its contents are compared");
    report_.job = inputs().identity(processes_);
  }

  CheckpointNumbers find_checkpoint() {
    Manifest found;
    on_leader([&] { found.numbers = directory_.find_checkpoint(); });
    return broadcast_manifest(processes_, found, 0).numbers;
  }

  void announce_finished() const {
    if (!leads()) return;
    directory_.tidy();
    log_line(fmt::format("{} already holds this job's result; give --force to compute it again",
                         directory_.path().string()));
    if (arguments_.has("json")) print(read_file(directory_.path() / "report.json"));
  }

  void log_placement() const {
    if (!leads()) return;
    for (const auto& note : placement().notes) log_line(note);
    for (const auto& warning : placement().warnings) log_line("warning: " + warning);
    for (const auto& warning : problem_->warnings()) log_line("warning: " + warning);
  }

  /// Scratch that the user has placed may be a disk of each node's own.
  void reserve_disk() {
    const Plan& plan = report_.plan;
    const int sharers = placement().total_workers / (arguments_.has("scratch") ? placement().nodes : 1);
    directory_.reserve(plan.result_is_bound ? 0 : plan.result_bytes, plan.scratch_bytes * sharers,
                       expects_checkpoint(stop_, plan.seconds) ? plan.checkpoint_bytes : 0);
  }

  void claim() override {
    if (report_.plan.checkpoint_bytes > 0) {
      graceful_.emplace();
    } else {
      refuse_after_signal();
    }
    log_placement();
    on_leader([&] { directory_.claim(inputs().files(), report_.matrix.row_labels); });
    claimed_ = true;
    report_.resumed = !resume_.empty();
    if (leads() && report_.resumed)
      log_line("resuming from the checkpoint at " + problem_->describe_checkpoint(resume_));
    on_leader([&] { reserve_disk(); });
    watch_.value().start();
    if (leads()) log_line(headline(report_));
    if (leads() && !report_.plan.dense_because.empty())
      log_line("the sparse input is made dense, since " + report_.plan.dense_because);
  }

  Outcome solve_with_checkpoints(Context& context, int local_index) {
    Communicator& workers = context.workers();
    CheckpointStore store(workers, directory_.checkpoints(), report_.job,
                          [&] { return inputs().identity(workers, local_index == 0); });
    Checkpoints checkpoints{.store = store, .stop = stop_, .log = log_over_bar};
    checkpoints.replanned = [&](const SolverPlan& fallback) { replan(job_plan(fallback, report_.plan.type)); };
    return problem_->solve(context, workers, directory_, checkpoints);
  }

  void write_traces() {
    if (!traces_.empty()) write_trace(processes_, std::exchange(traces_, {}), directory_.path() / "trace.json");
  }

  void publish() override {
    write_traces();
    report_.job = inputs().identity(processes_);
    on_leader([&] {
      const Outcome& outcome = report_.outcome.value();
      if (!outcome.method.empty()) report_.plan.method = outcome.method;
      report_.plan.streamed = outcome.streamed.value_or(report_.plan.streamed);
      note_end(verdict());
      directory_.commit(report_);
      if (report_.beside_earlier) log_line("the earlier result stays, since this one failed its check");
      print(arguments_.has("json") ? report_json(report_) : summary_text(report_, directory_.path().string()));
    });
  }

  /// The first error is the one to exit with, so a second one is only logged.
  void abandon() override {
    write_traces();
    if (!claimed_ || !leads()) return;
    note_end(current_error());
    try {
      directory_.abandon(report_);
    } catch (const std::exception& second) {
      log_line(fmt::format("warning: the failure is not recorded in report.json: {}", second.what()));
    }
  }

  void note_end(const std::optional<Error>& error) {
    report_.code = error ? error->code() : ExitCode::ok;
    if (error) report_.error = error->what();
    report_.seconds = clock_.seconds();
  }

  const Arguments& arguments_;
  Stopwatch clock_;
  ResultDirectory directory_;
  StopOptions stop_;
  std::optional<JobInputs> inputs_;
  std::unique_ptr<Problem> problem_;
  CheckpointNumbers resume_;
  std::optional<GracefulSignals> graceful_;
  bool claimed_ = false;
};

}  // namespace

Caller console_caller(const Communicator& processes, const ProgressListener& listener) {
  const auto waiting = [listener, leads = processes.rank() == 0, announced = false](Index room) mutable {
    if (leads && !std::exchange(announced, true)) {
      log_line(fmt::format("other jobs leave {} of the GPU, so this one waits for more, for up to {} minutes",
                           format_bytes(room), minutes_to_wait_for_room));
    }
    refuse_after_signal();
    if (leads && listener) listener({"waiting for GPU memory"});
  };
  return {
      .patience = {60.0 * minutes_to_wait_for_room, waiting},
      .listener = [listener](int rank, int /*local_index*/) { return rank == 0 ? progress_bar(listener) : nullptr; }};
}

Command solving(Command command, bool iterates) {
  using enum Group;
  command.groups = {results, problem, iteration, reading, accuracy, resources, planning, cluster};
  if (!iterates) std::erase(command.groups, iteration);
  if (command.run == nullptr) command.run = run_job;
  return command;
}

Report plan_job(const Arguments& arguments, Communicator& processes, Venue* venue) {
  Report report;
  Venue fresh;
  together(processes,
           [&] { report = DirectoryJob(arguments, processes, venue != nullptr ? *venue : fresh).open_and_plan(); });
  return report;
}

Work execute_job(const Arguments& arguments, Communicator& processes, const ProgressListener& listener, Venue* venue) {
  Work work = Work::none;
  together(processes, [&] {
    Venue fresh;
    DirectoryJob job(arguments, processes, venue != nullptr ? *venue : fresh, listener);
    if (arguments.has("dry-run")) return job.dry_run();
    work = job.execute();
  });
  return work;
}

void require_unattended(const Arguments& job) {
  if (job.text("output") == "-" || std::ranges::count(job.operands(), "-") > 0) {
    throw usage_error("'-' stands for a pipe, which only a job that is run directly has", "name a file or directory");
  }
}

std::filesystem::path place_of(const std::filesystem::path& path) {
  return (std::filesystem::weakly_canonical(std::filesystem::absolute(path)) / "").lexically_normal();
}

}  // namespace eigenstream
