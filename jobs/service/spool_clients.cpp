// The submit, status and cancel commands. None of them needs a server to be running.
#include <fmt/core.h>

#include <thread>

#include "jobs/command/commands.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/report/console.hpp"
#include "jobs/service/spool.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/comm/communicator.hpp"

namespace eigenstream {
namespace {

constexpr std::chrono::milliseconds pause_when_waiting{50};

SpoolJob require_job(const Spool& spool, Index id) {
  auto job = spool.find(id);
  if (!job) throw usage_error(fmt::format("there is no job {} in {}", id, spool.path().string()));
  return std::move(*job);
}

void submit(const Arguments& arguments, Communicator& processes) {
  if (processes.rank() != 0) return;
  const Arguments submitted = wrapped_job(arguments);
  require_unattended(submitted);
  const Spool spool(arguments.operands().front(), Spool::Open::or_create);
  const Index id = spool.submit(submitted.words(), arguments.integer("priority").value());
  print(fmt::format("{}\n", id));
  if (!spool.served()) log_line(fmt::format("the job waits for a server: eigenstream serve {}", spool.path().string()));
  if (!arguments.has("wait")) return;

  SpoolJob job = require_job(spool, id);
  for (; !job.has_ended(); job = require_job(spool, id)) std::this_thread::sleep_for(pause_when_waiting);
  if (job.state == SpoolJob::State::cancelled) throw Error(job.code, fmt::format("job {} was cancelled", id));
  if (job.state == SpoolJob::State::failed) throw Error(job.code, fmt::format("job {} failed: {}", id, job.error));
}

std::string describe_state(const SpoolJob& job) {
  if (job.state == SpoolJob::State::running) {
    return fmt::format("{}, {:.0f}%, about {} left", job.progress.stage, std::floor(100 * job.progress.fraction),
                       format_seconds(job.progress.seconds_left));
  }
  if (job.state == SpoolJob::State::failed) return fmt::format("exit {}", static_cast<int>(job.code));
  return job.state == SpoolJob::State::ok ? format_seconds(job.seconds) : "";
}

void show_status(const Arguments& arguments, Communicator& processes) {
  if (processes.rank() != 0) return;
  const Spool spool(arguments.operands().front(), Spool::Open::existing);
  const auto jobs = spool.jobs();
  if (arguments.has("json")) return print(status_json(spool.served(), jobs));

  constexpr std::string_view columns = "{:>5}  {:<9}  {:>8}  {:<{}} {}\n";
  std::size_t width = std::string_view("progress").size();
  for (const SpoolJob& job : jobs) width = std::max(width, describe_state(job).size());
  std::string table = spool.served() ? "A server is running.\n" : "No server is running.\n";
  table += fmt::format(columns, "id", "state", "priority", "progress", width, " job");
  for (const SpoolJob& job : jobs) {
    std::string line;
    for (const auto& word : job.words) line += ' ' + word;
    if (!job.error.empty()) line += ": " + job.error;
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, '?');
    table += fmt::format(columns, job.id, name_of(job.state), job.priority, describe_state(job), width, line);
  }
  print(table);
}

void cancel(const Arguments& arguments, Communicator& processes) {
  if (processes.rank() != 0) return;
  const Spool spool(arguments.operands().front(), Spool::Open::existing);
  const SpoolJob job = require_job(spool, parse_whole(arguments.operands().back(), 1));
  if (job.state == SpoolJob::State::cancelled) return;
  if (job.has_ended()) throw usage_error(fmt::format("job {} has ended already: {}", job.id, name_of(job.state)));
  spool.request_cancel(job.id);
}

}  // namespace

Command submit_command() {
  return {.name = "submit",
          .operands = {"SPOOL"},
          .wraps_job = true,
          .groups = {Group::submission},
          .summary = "Add a job to a spool and print its id",
          .details = "The job's paths are relative to this directory.\n",
          .examples =
              "  eigenstream submit ~/spool -- eig matrix.npy -o result\n"
              "  eigenstream submit ~/spool --wait --priority 5 -- eig small.mtx -o modes --smallest 10\n",
          .run = submit};
}

Command status_command() {
  return {.name = "status",
          .operands = {"SPOOL"},
          .groups = {Group::status},
          .summary = "Show the state of each job in a spool",
          .examples = "  eigenstream status ~/spool\n",
          .run = show_status};
}

Command cancel_command() {
  return {.name = "cancel",
          .operands = {"SPOOL", "ID"},
          .summary = "Cancel a job that waits or runs in a spool",
          .examples = "  eigenstream cancel ~/spool 12\n",
          .run = cancel};
}

}  // namespace eigenstream
