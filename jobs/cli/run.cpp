// The run command: checks all the jobs of a file, runs them in turn, and tabulates how each ended.
#include <fmt/core.h>

#include <map>

#include "jobs/cli/job_file.hpp"
#include "jobs/command/commands.hpp"
#include "jobs/command/job_key.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/report/console.hpp"
#include "jobs/report/summary.hpp"
#include "jobs/solve/values.hpp"
#include "jobs/solve/venue.hpp"
#include "ooc/io/input/agreement.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

struct Step {
  NamedJob job;
  std::vector<std::size_t> needs;  ///< the earlier steps whose results it reads
  std::string outcome = "not started";
  std::string remark;  ///< its time, or why it failed
  ExitCode code = ExitCode::ok;
};

std::vector<Step> link_steps(const std::string& file, const std::vector<NamedJob>& jobs) {
  std::map<fs::path, std::size_t> writers;  // of each directory and each result
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Arguments& arguments = jobs[i].arguments;
    if (arguments.has("dry-run")) continue;
    const fs::path directory = place_of(arguments.text("output"));
    if (const auto [other, is_new] = writers.emplace(directory, i); !is_new) {
      throw line_error(file, jobs[i].line,
                       fmt::format("[{}] has the output of [{}]", jobs[i].name, jobs[other->second].name),
                       "give each job a directory of its own");
    }
    for (const auto& name : arguments.command().result_names(arguments)) writers[place_of(directory / name)] = i;
  }
  std::vector<Step> steps;
  for (const NamedJob& job : jobs) {
    Step step{job};
    for (const auto& input : job.inputs) {
      const auto writer = writers.find(place_of(input));
      if (writer == writers.end()) continue;
      if (writer->second >= steps.size()) {
        throw line_error(
            file, job.line,
            fmt::format("[{}] reads {}, which [{}] has yet to write", job.name, input, jobs[writer->second].name),
            "a job may read only the results of those above it");
      }
      step.needs.push_back(writer->second);
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

/// Opens the input of every job that has one yet, and plans it. Returns the plans.
std::string check_steps(const std::string& file, const std::vector<Step>& steps, Communicator& processes) {
  std::string plans;
  std::string faults;
  for (const Step& step : steps) {
    try {
      plans += fmt::format("[{}] {}", step.job.name,
                           step.needs.empty() ? plan_text(plan_job(step.job.arguments, processes))
                                              : fmt::format("waits for [{}]\n", steps[step.needs[0]].job.name));
    } catch (const Error& error) {
      if (error.code() != ExitCode::usage) throw;
      faults += fmt::format("\n  {}, line {}: [{}]: {}", file, step.job.line, step.job.name, error.what());
    }
  }
  if (!faults.empty()) throw usage_error("no job was started:" + faults);
  return plans;
}

void take_step(Step& step, const std::vector<Step>& steps, Communicator& processes, Workshop& workshop) {
  // After a failure, the file that the job would read may be an older job's.
  for (const std::size_t need : step.needs) {
    if (steps[need].code == ExitCode::ok) continue;
    step.code = steps[need].code;
    step.remark = fmt::format("it needs [{}]", steps[need].job.name);
    return;
  }
  if (processes.rank() == 0) log_line(fmt::format("[{}]", step.job.name));
  try {
    const Stopwatch clock;
    const bool worked = execute_job(step.job.arguments, processes, {}, &workshop) == Work::done;
    step.outcome = worked ? "ok" : step.job.arguments.has("dry-run") ? "planned" : "skipped";
    step.remark = step.outcome == "skipped" ? "finished before" : format_seconds(clock.seconds());
  } catch (...) {
    const Error error = current_error();
    step.code = error.code();
    step.outcome = status_of(error.code());
    step.remark = fmt::format("exit {}: {}", static_cast<int>(error.code()), error.what());
    if (processes.rank() == 0) log_line(fmt::format("[{}] {}", step.job.name, step.remark));
  }
}

std::string outcome_table(const std::vector<Step>& steps) {
  std::size_t width = 3;
  for (const Step& step : steps) width = std::max(width, step.job.name.size());
  std::string table = fmt::format("\n{:<{}}  outcome\n", "job", width);
  for (const Step& step : steps) {
    table += fmt::format("{:<{}}  {:<13}{}\n", step.job.name, width, step.outcome, step.remark);
  }
  return table;
}

void run_file(const Arguments& arguments, Communicator& processes) {
  const std::string& file = arguments.operands().front();
  auto steps = link_steps(file, read_job_file(file));
  require_same_job(processes, {{"the number of jobs in the file", std::to_string(steps.size())}});
  for (Step& step : steps) {
    step.job.arguments.inherit(arguments);
    require_same_arguments(processes, step.job.arguments);
  }
  const std::string plans = check_steps(file, steps, processes);
  if (arguments.has("dry-run")) return print(processes.rank() == 0 ? plans : "");

  Workshop workshop;
  const Step* decisive = nullptr;
  for (Step& step : steps) {
    take_step(step, steps, processes, workshop);
    const bool interrupted = step.code == ExitCode::interrupted;
    if (interrupted || (decisive == nullptr && step.code != ExitCode::ok)) decisive = &step;
    if (interrupted) break;
  }
  if (processes.rank() == 0) print(outcome_table(steps));
  if (decisive != nullptr) {
    throw Error(decisive->code, fmt::format("[{}] did not finish", decisive->job.name),
                "running the file again skips the jobs that did");
  }
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .operands = {"JOBS.ini"},
          .groups = {Group::job_file, Group::resources},
          .summary = "Check all the jobs of a job file, then run them in turn",
          .details =
              "Each [section] is a job, with the keys command, input, output and the command's long option names.\n"
              "Paths are relative to the file. Options given here serve the jobs that do not set their own.\n",
          .examples =
              "  eigenstream run jobs.ini\n"
              "  mpirun -n 4 eigenstream run jobs.ini --device-memory 16GiB\n",
          .run = run_file};
}

}  // namespace eigenstream
