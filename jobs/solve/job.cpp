#include "jobs/solve/job.hpp"

#include <fmt/core.h>

#include "ooc/comm/team.hpp"
#include "ooc/io/input/reader_budget.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream {
namespace {

constexpr std::array traffic{&Usage::to_device, &Usage::from_device, &Usage::disk_read, &Usage::disk_written,
                             &Usage::network};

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

void add_usage(Usage& total, const Usage& part, bool same_host) {
  total.device_peak = std::max(total.device_peak, part.device_peak);
  total.host_peak = same_host ? total.host_peak + part.host_peak : std::max(total.host_peak, part.host_peak);
  for (const auto bytes : traffic) total.*bytes += part.*bytes;
}

}  // namespace

ReadOptions reading_on(const Resources& worker) {
  return {worker.threads, worker.host_bytes / reader_share, worker.scratch};
}

void Job::place(Placement placement, const Machine& machine) {
  placement_ = std::move(placement);
  report_.machine = machine;
  report_.machine.worker = placement_.smallest;
  report_.machine.workers = placement_.total_workers;
  report_.machine.nodes = placement_.nodes;
  report_.machine.workers_per_card = placement_.workers_per_card;
  report_.device_name = placement_.device_name;
  report_.ranks = processes_.size();
  report_.nodes = placement_.nodes;
}

void Job::make_room_to_read(const MatrixInfo& matrix) {
  report_.matrix = matrix;
  report_.machine.worker = beside_reader(matrix, report_.machine.worker);
  for (Resources& worker : placement_.workers) worker = beside_reader(matrix, worker);
}

const Report& Job::plan(const Planner& planner) {
  together(processes_,
           [&] { plan_within(processes_, placement_, [&](Index bytes) { return plan_for(planner, bytes); }); });
  return report_;
}

const Outcome& Job::run(const Planner& planner, const Solver& solver) {
  try {
    together(processes_, [&] {
      venue_.equip(processes_, placement_, [&](Index bytes) { return plan_for(planner, bytes); }, caller_.patience);
    });
    report_.machine.worker.device_bytes = placement_.smallest.device_bytes;
    claim();
    solve(solver);
    publish();
  } catch (...) {
    abandon();
    throw;
  }
  if (const auto failure = verdict()) throw Error(*failure);
  return report_.outcome.value();
}

Demand Job::plan_for(const Planner& planner, Index device_bytes) {
  Machine machine = report_.machine;
  machine.worker.device_bytes = device_bytes;
  adopt(planner(machine));
  return report_.plan.device_demand();
}

/// A rank has one reader, whose scratch its workers share.
void Job::adopt(Plan plan) {
  plan.usage.host_peak += report_.matrix.decoded.memory;
  plan.scratch_bytes += ceil_div(report_.matrix.decoded.scratch, ceil_div(placement_.total_workers, report_.ranks));
  report_.plan = std::move(plan);
}

void Job::replan(Plan plan) {
  first_progress_->follow(plan.stages);
  plan.subject = report_.plan.subject;
  plan.result_bytes = report_.plan.result_bytes;
  adopt(std::move(plan));
}

void Job::solve(const Solver& solver) {
  std::vector<Usage> usage(placement_.workers.size());
  traces_.resize(caller_.traces ? usage.size() : 0);
  const std::vector<StageEstimate> stages = report_.plan.stages;
  const auto each = [&](Communicator& workers, int local_index) {
    if (caller_.traces) workers.barrier();
    Progress progress(stages, caller_.listener(workers.rank(), local_index),
                      caller_.traces ? &traces_[local_index] : nullptr);
    if (local_index == 0) first_progress_ = &progress;
    venue_.with_engine(local_index, placement_.workers[local_index], workers, progress,
                       [&](Context& context) { work(solver, context, local_index, usage[local_index]); });
  };
  const auto run_workers = [&] {
    try {
      run_team(processes_, narrow(usage.size()), each);
    } catch (...) {
      // An input that changes shows as any fault, such as an asymmetry, of which it is the cause.
      if (watch_ && as_error(std::current_exception()).code() != ExitCode::interrupted)
        watch_->require_unchanged(processes_);
      throw;
    }
    if (watch_) watch_->require_unchanged(processes_);
  };
  finally(run_workers, [&] {
    for (const Usage& worker : usage) add_usage(own_usage_, worker, true);
    for (const auto& process : all_gather(processes_, std::vector{own_usage_}))
      add_usage(report_.usage, process.front(), false);
    report_.usage.host_peak += report_.matrix.decoded.memory;
  });
}

void Job::work(const Solver& solver, Context& context, int local_index, Usage& usage) {
  // An engine that the venue has kept has counted earlier jobs too.
  const Usage before = context.usage();
  const auto compute = [&] {
    // All workers learn of an error before any closes its link, since NCCL's end may wait for the others'.
    together(context.workers(), [&] {
      Outcome outcome = solver(context, local_index);
      if (local_index == 0) report_.outcome = std::move(outcome);
    });
  };
  finally(compute, [&] {
    usage = context.usage();
    for (const auto bytes : traffic) usage.*bytes -= before.*bytes;
    if (local_index == 0) report_.stages = first_progress_->times();
  });
}

std::optional<Error> Job::verdict() const {
  const Outcome& outcome = report_.outcome.value();
  const CheckResult& check = outcome.check;
  if (!outcome.failure.empty()) return Error(ExitCode::check, outcome.failure);
  if (check.passed) return std::nullopt;
  const bool kept = !rejected_place_.empty();
  if (!check.cause.empty())
    return Error(ExitCode::check, check.cause + (kept ? ", and the result is kept as *.rejected.*" : ""), check.fix);
  const std::string sequel =
      kept ? fmt::format("and is kept in {} as *.rejected.*", rejected_place_)
           : fmt::format("with a residual of {:.2g} and a loss of orthogonality of {:.2g} against a bound of {:.2g}",
                         check.residual.value_or(0), check.orthogonality.value_or(0), check.bound);
  return Error(ExitCode::check, "the result failed its check, " + sequel,
               "do not use it: suspect the device or a library, and try another --method or --device");
}

}  // namespace eigenstream
