#include "jobs/command/run_job.hpp"

#include <fmt/core.h>

#include "jobs/command/commands.hpp"
#include "jobs/command/job_key.hpp"
#include "jobs/command/machine.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/stopping.hpp"
#include "jobs/report/console.hpp"
#include "jobs/report/summary.hpp"
#include "jobs/report/trace.hpp"
#include "jobs/solve/spectral.hpp"
#include "jobs/solve/venue.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/input/open.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream {
namespace {

/// Runs `after` even if `work` throws: the report of a run that stops early still says what it used.
void finally(const std::function<void()>& work, const std::function<void()>& after) {
  try {
    work();
  } catch (...) {
    after();
    throw;
  }
  after();
}

Usage total_usage(Communicator& processes, const std::vector<Usage>& local) {
  Usage total;
  for (const auto& process : all_gather(processes, local)) {
    Index host_peak = 0;
    for (const Usage& worker : process) {
      host_peak += worker.host_peak;
      total.device_peak = std::max(total.device_peak, worker.device_peak);
      total.to_device += worker.to_device;
      total.from_device += worker.from_device;
      total.disk_read += worker.disk_read;
      total.disk_written += worker.disk_written;
    }
    total.host_peak = std::max(total.host_peak, host_peak);
  }
  return total;
}

class Job {
 public:
  Job(const Arguments& arguments, Communicator& processes, Venue* venue, ProgressListener listener = {})
      : arguments_(arguments),
        processes_(processes),
        venue_(venue != nullptr ? *venue : fresh_),
        listener_(std::move(listener)),
        report_{.command = std::string(arguments.command().name)},
        directory_(arguments, report_.job),
        stop_(stop_options(arguments)) {}

  /// Finds the devices and opens the inputs.
  void open() {
    const ResourceRequest request = resource_request(arguments_, directory_.scratch());
    const bool elsewhere = describes_cluster(arguments_);
    placement_ = elsewhere ? place_on_cluster(arguments_, request) : venue_.place(processes_, request);
    report_.machine = machine_to_plan_for(arguments_, placement_);
    report_.device_name = placement_.device_name;
    report_.ranks = elsewhere ? placement_.total_workers : processes_.size();
    report_.nodes = placement_.nodes;
    together(processes_, [&] {
      // Another node may have made an input since this one last looked for it.
      for (const std::string& input : arguments_.inputs()) refresh_path(input);
      ReadOptions reading = reading_for(arguments_, placement_.smallest, directory_.scratch());
      if (leads()) reading.log = log_line;
      inputs_.emplace(arguments_, [&] { problem_ = arguments_.command().open(arguments_, reading); });
      report_.job = inputs().stamped_identity();
      report_.matrix = problem_->matrix();
      report_.machine.worker = beside_reader(report_.matrix, report_.machine.worker);
      for (Resources& worker : placement_.workers) worker = beside_reader(report_.matrix, worker);
    });
  }

  const Report& plan() {
    together(processes_,
             [&] { plan_within(processes_, placement_, [&](Index bytes) { return plan_for(bytes, {}); }); });
    return report_;
  }

  void dry_run() {
    open();
    plan();
    log_placement();
    if (leads()) print(arguments_.has("json") ? plan_json(report_) : plan_text(report_));
  }

  Work run() {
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
    const CheckpointNumbers resume = find_checkpoint();
    equip(resume);
    std::optional<GracefulSignals> graceful;
    if (report_.plan.checkpoint_bytes > 0) {
      graceful.emplace();
    } else if (stop_signal() != 0) {
      throw Error(ExitCode::interrupted, "stopped by a signal before the work began", "run the same command again");
    }
    log_placement();
    on_leader([&] { directory_.claim(inputs().files(), report_.matrix.row_labels); });
    report_.resumed = !resume.empty();
    if (leads() && report_.resumed)
      log_line("resuming from the checkpoint at " + problem_->describe_checkpoint(resume));
    try {
      on_leader([&] { reserve_disk(); });
      inputs().watch().start();
      solve();
      report_.job = inputs().identity(processes_);
      on_leader([&] { finish(); });
    } catch (...) {
      if (leads()) record_failure(current_error());
      throw;
    }
    if (failed()) throw check_failure();
    return Work::done;
  }

 private:
  bool leads() const { return processes_.rank() == 0; }

  Demand plan_for(Index device_bytes, const CheckpointNumbers& resume) {
    Machine machine = report_.machine;
    machine.worker.device_bytes = device_bytes;
    report_.plan = problem_->plan(machine, stop_, resume);
    count_reader(report_.plan);
    return report_.plan.device_demand();
  }

  /// Plans, and takes the device memory for the plan.
  void equip(const CheckpointNumbers& resume) {
    const auto waiting = [&] {
      if (leads() && listener_) listener_({"waiting for GPU memory"});
    };
    together(processes_, [&] {
      venue_.equip(processes_, placement_, [&](Index bytes) { return plan_for(bytes, resume); }, waiting);
    });
    report_.machine.worker.device_bytes = placement_.smallest.device_bytes;
  }

  /// A rank has one reader, whose scratch its workers share.
  void count_reader(Plan& plan) const {
    plan.usage.host_peak += report_.matrix.decoded.memory;
    plan.scratch_bytes += ceil_div(report_.matrix.decoded.scratch, ceil_div(placement_.total_workers, report_.ranks));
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
    const bool quick = inputs().watch(processes_, placement_.smallest.threads).quick();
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
    for (const auto& note : placement_.notes) log_line(note);
    for (const auto& warning : placement_.warnings) log_line("warning: " + warning);
    for (const auto& warning : problem_->warnings()) log_line("warning: " + warning);
  }

  /// Scratch that the user has placed may be a disk of each node's own.
  void reserve_disk() {
    const Plan& plan = report_.plan;
    const int sharers = placement_.total_workers / (arguments_.has("scratch") ? placement_.nodes : 1);
    directory_.reserve(plan.result_is_bound ? 0 : plan.result_bytes, plan.scratch_bytes * sharers,
                       expects_checkpoint(stop_, plan.seconds) ? plan.checkpoint_bytes : 0);
  }

  void solve() {
    if (leads()) log_line(headline(report_));
    std::vector<Usage> usage(placement_.workers.size());
    const auto each = [&](Communicator& workers, int local_index) { work(workers, local_index, usage[local_index]); };
    traces_.resize(arguments_.has("trace") ? usage.size() : 0);
    const auto run_workers = [&] {
      try {
        run_team(processes_, narrow(usage.size()), each);
      } catch (...) {
        // An input that changes shows as any fault, such as an asymmetry, of which it is the cause.
        if (current_error().code() != ExitCode::interrupted) inputs().watch().require_unchanged(processes_);
        throw;
      }
    };
    finally(run_workers, [&] {
      report_.usage = total_usage(processes_, usage);
      report_.usage.host_peak += report_.matrix.decoded.memory;
      if (!traces_.empty()) write_trace(processes_, std::move(traces_), directory_.path() / "trace.json");
    });
  }

  void work(Communicator& workers, int local_index, Usage& usage) {
    Observer silent;
    std::optional<Progress> progress;
    if (workers.rank() == 0) progress.emplace(report_.plan.stages, listener_);
    if (!traces_.empty()) workers.barrier();
    Tracer observer(progress ? *progress : silent, traces_.empty() ? nullptr : &traces_[local_index]);
    Context context(placement_.workers[local_index], workers, observer, venue_.equipment(local_index));
    const auto compute = [&] {
      CheckpointStore store(workers, directory_.checkpoints(), report_.job,
                            [&] { return inputs().identity(workers, local_index == 0); });
      Checkpoints checkpoints{
          .store = store, .stop = stop_, .log = [&](const std::string& line) { progress.value().note(line); }};
      checkpoints.replanned = [&](const SolverPlan& fallback) {
        progress.value().follow(fallback.stages);
        Plan plan = job_plan(fallback, report_.plan.type);
        plan.subject = report_.plan.subject;
        plan.result_bytes = report_.plan.result_bytes;
        count_reader(plan);
        report_.plan = std::move(plan);
      };
      Outcome outcome = problem_->solve(context, workers, directory_, checkpoints);
      if (local_index == 0) report_.outcome = std::move(outcome);
    };
    finally(compute, [&] {
      usage = context.usage();
      if (progress) report_.stages = progress->times();
    });
  }

  bool failed() const { return !report_.outcome.value().check.passed || !report_.outcome.value().failure.empty(); }

  Error check_failure() const {
    if (const std::string& failure = report_.outcome.value().failure; !failure.empty())
      return {ExitCode::check, failure};
    if (const CheckResult& check = report_.outcome.value().check; !check.cause.empty())
      return {ExitCode::check, check.cause + ", and the result is kept as *.rejected.*", check.fix};
    return {ExitCode::check,
            fmt::format("the result failed its check, and is kept in {} as *.rejected.*", directory_.path().string()),
            "do not use it: suspect the device or a library, and try another --method or --device"};
  }

  void finish() {
    if (const std::string& method = report_.outcome.value().method; !method.empty()) report_.plan.method = method;
    report_.plan.streamed = report_.outcome.value().streamed.value_or(report_.plan.streamed);
    report_.code = failed() ? ExitCode::check : ExitCode::ok;
    if (failed()) report_.error = check_failure().what();
    report_.seconds = clock_.seconds();
    directory_.commit(report_);
    if (report_.beside_earlier) log_line("the earlier result stays, since this one failed its check");
    print(arguments_.has("json") ? report_json(report_) : summary_text(report_, directory_.path().string()));
  }

  /// The first error is the one to exit with, so a second one is only logged.
  void record_failure(const Error& error) {
    report_.code = error.code();
    report_.error = error.what();
    report_.seconds = clock_.seconds();
    try {
      directory_.abandon(report_);
    } catch (const std::exception& second) {
      log_line(fmt::format("warning: the failure is not recorded in report.json: {}", second.what()));
    }
  }

  const Arguments& arguments_;
  Communicator& processes_;
  Venue fresh_;
  Venue& venue_;
  ProgressListener listener_;
  Stopwatch clock_;
  Report report_;
  ResultDirectory directory_;
  StopOptions stop_;
  Placement placement_;
  std::optional<JobInputs> inputs_;
  std::unique_ptr<Problem> problem_;
  std::vector<std::vector<TracedSpan>> traces_;  ///< of this process's workers; none without --trace
};

}  // namespace

Report plan_job(const Arguments& arguments, Communicator& processes, Venue* venue) {
  Report report;
  together(processes, [&] {
    Job job(arguments, processes, venue);
    job.open();
    report = job.plan();
  });
  return report;
}

Work execute_job(const Arguments& arguments, Communicator& processes, const ProgressListener& listener, Venue* venue) {
  Work work = Work::none;
  together(processes, [&] {
    Job job(arguments, processes, venue, listener);
    if (arguments.has("dry-run")) return job.dry_run();
    work = job.run();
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
