// The sbatch command: a Slurm script whose nodes, memory and time come from the job's plan on the described cluster.
#include <fmt/core.h>
#include <unistd.h>

#include <cctype>

#include "jobs/command/commands.hpp"
#include "jobs/command/job_key.hpp"
#include "jobs/command/machine.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/report/console.hpp"
#include "jobs/report/summary.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

constexpr int most_nodes = 64;

/// Memory is given up in steps of this ratio while the plan grows no slower than by `tolerated_slowdown`.
constexpr double memory_step = 0.8;
constexpr double tolerated_slowdown = 1.02;

/// A rank's RAM beside its matrix data: code, MPI and, with a GPU, the CUDA context and its libraries.
constexpr Index cpu_rank_overhead = 256 * mebibyte;
constexpr Index gpu_rank_overhead = 3 * gibibyte;

/// The plan is an estimate for a machine that it has not seen.
constexpr double time_factor = 2;
constexpr double time_margin = 600;

/// A shared file system's bytes per second, unless --disk-speed says otherwise.
constexpr double assumed_disk_rate = 500e6;

/// The warning comes early enough for a long step, a checkpoint and the exit, within what --signal takes.
constexpr double longest_step_fraction = 0.02;
constexpr double exit_seconds = 60;
constexpr Index longest_warning = 65535;

/// Only a run that has moved its checkpoint on is requeued, so that requeueing ends: not one that has no time to read
/// its input, nor one that is killed at the same place each time, nor one that has failed and removed its checkpoint.
constexpr std::string_view script_ending = R"(position() {{ grep -so '"numbers":{{[^}}]*}}' {manifest}; }}
before=$(position)

{launch}status=$?

# Exit 75 leaves a checkpoint, from which the same command goes on. Where Slurm has KillOnBadExit, the first rank to
# exit has the others killed, and srun gives 137 or 143 instead.
if ((status == 75 || status == 137 || status == 143)); then
  after=$(position)
  if [[ -n $after && $after != "$before" ]]; then
    scontrol requeue "$SLURM_JOB_ID"
  elif ((status == 75)); then
    echo "Not requeued, because this run made no progress. Submit it again with more time." >&2
  else
    echo "Not requeued, because this run was killed with no new checkpoint. It may need more memory or time." >&2
  fi
fi
exit "$status"
)";

Arguments with(Arguments job, std::string_view name, Index value) {
  job.erase(name);
  job.set(name, std::to_string(value));
  return job;
}

Report plan_for(const Arguments& job) {
  SelfCommunicator alone;
  return plan_job(job, alone);
}

/// Empty where the budgets are too small.
std::optional<Report> try_plan(const Arguments& job) {
  try {
    return plan_for(job);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// The fewest nodes that need no scratch. Failing that, one.
Index choose_nodes(const Arguments& job) {
  for (int nodes = 1; nodes <= most_nodes && !job.has("host-memory"); ++nodes) {
    const auto report = try_plan(with(job, "nodes", nodes));
    if (report && report->plan.scratch_bytes == 0) return nodes;
  }
  return 1;
}

bool uses_gpus(const Report& report) { return report.machine.worker.kind == DeviceKind::cuda; }

Index node_bytes_needed(const Report& report) {
  const Usage& usage = report.plan.usage;
  const Index rank = usage.host_peak + (uses_gpus(report) ? gpu_rank_overhead : usage.device_peak + cpu_rank_overhead);
  return rank * (report.ranks / report.nodes);
}

struct Allocation {
  Report report;
  Index node_bytes = 0;  ///< 0 for all that the node has, which is a little less than its nominal size
};

Allocation least_memory(const Arguments& job) {
  const Report whole = plan_for(job);
  const auto node_memory = job.integer("node-memory");
  if (!node_memory) return {whole, node_bytes_needed(whole)};
  Allocation least{whole};
  for (Index bytes = *node_memory; (bytes = static_cast<Index>(static_cast<double>(bytes) * memory_step)) > 0;) {
    const auto report = try_plan(with(job, "node-memory", bytes));
    if (!report || node_bytes_needed(*report) > bytes || report->plan.scratch_bytes > whole.plan.scratch_bytes ||
        report->plan.seconds > tolerated_slowdown * whole.plan.seconds) {
      break;
    }
    least = {*report, bytes};
  }
  return least;
}

/// Slurm's minutes, M:S, H:M:S and D-H[:M[:S]], or a length of time with its unit.
double parse_slurm_time(std::string_view text) {
  const auto dash = text.find('-');
  if (dash == text.npos && text.find(':') == text.npos) return parse_duration(text, 60);
  const auto fields = split_at(text.substr(dash + 1), ':');
  double seconds = dash == text.npos ? 0 : 86400 * static_cast<double>(parse_whole(text.substr(0, dash), 0));
  double unit = dash == text.npos && fields.size() == 2 ? 60 : 3600;
  for (const auto field : fields)
    seconds += std::exchange(unit, unit / 60) * static_cast<double>(parse_whole(field, 0));
  if (fields.size() > 3 || seconds > 1e9) throw usage_error(quote(text) + " is not a length of time");
  return seconds;
}

double disk_seconds(const Report& report, Index bytes) {
  return static_cast<double>(bytes) / (report.machine.disk_bytes > 0 ? report.machine.disk_bytes : assumed_disk_rate);
}

Index minutes_for(const Arguments& arguments, const Report& report) {
  // The plan counts the files, but its default rate is a local disk's, which a busy shared file system does not reach.
  const double allowance =
      report.machine.disk_bytes > 0 ? 0 : disk_seconds(report, input_bytes(report.job) + report.plan.result_bytes);
  double seconds = time_factor * report.plan.seconds + allowance + time_margin;
  try {
    if (arguments.has("time")) seconds = parse_slurm_time(arguments.text("time"));
  } catch (const Error& error) {
    throw usage_error(fmt::format("--time: {}", error.what()), "Slurm's forms such as 1-12:00:00 serve too");
  }
  if (seconds <= 0) throw usage_error("--time is zero", "leave it out to take the plan's");
  return std::llround(std::ceil(seconds / 60));
}

bool is_plain(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_.,:=@+/-").find(static_cast<char>(c)) != std::string_view::npos;
  });
}

/// Slurm reads the script line by line, whatever the shell's quotes say.
std::string on_one_line(const std::string& text) {
  if (std::ranges::any_of(text, [](unsigned char c) { return std::iscntrl(c) != 0; })) {
    throw usage_error(quote(text) + " holds a line break or another control character", "a script cannot carry it");
  }
  return text;
}

std::string shell_word(const std::string& word) {
  if (is_plain(word)) return word;
  std::string quoted = "'";
  for (const char c : on_one_line(word)) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string directives(const Arguments& arguments, const Allocation& allocation) {
  const Report& report = allocation.report;
  const int ranks_per_node = report.ranks / report.nodes;
  const Index minutes = minutes_for(arguments, report);
  const Index warning = std::llround(longest_step_fraction * report.plan.seconds +
                                     disk_seconds(report, report.plan.checkpoint_bytes) + exit_seconds);
  std::vector<std::string> lines{
      "--job-name=eigenstream",
      fmt::format("--nodes={}", report.nodes),
      fmt::format("--ntasks-per-node={}", ranks_per_node),
      fmt::format("--cpus-per-task={}", report.machine.worker.threads),
      allocation.node_bytes == 0 ? "--mem=0" : fmt::format("--mem={}M", ceil_div(allocation.node_bytes, mebibyte)),
      fmt::format("--time={}:{:02}:00", minutes / 60, minutes % 60),
      fmt::format("--signal=USR1@{}", std::min({warning, minutes * 60 / 2, longest_warning})),
      "--requeue",
      "--open-mode=append"};
  if (uses_gpus(report)) lines.push_back(fmt::format("--gpus-per-node={}", ranks_per_node));
  for (const char* name : {"partition", "account"}) {
    if (!arguments.has(name)) continue;
    const std::string value = arguments.text(name);
    if (!is_plain(value)) throw usage_error(fmt::format("--{}: {} is not a name that Slurm takes", name, quote(value)));
    lines.push_back(fmt::format("--{}={}", name, value));
  }
  // Last, because the last of two equal directives wins.
  for (const auto& option : arguments.texts("slurm-option")) {
    if (!option.starts_with('-')) {
      throw usage_error(quote(option) + " is not an option of Slurm's", "write it like --slurm-option=--qos=long");
    }
    lines.push_back(on_one_line(option));
  }
  std::string text;
  for (const auto& line : lines) text += fmt::format("#SBATCH {}\n", line);
  return text;
}

std::string setup_lines(const Arguments& arguments) {
  if (!arguments.has("setup")) return "";
  std::string text;
  LineReader reader(arguments.text("setup"));
  while (const auto line = reader.take_line()) text += fmt::format("{}\n", line->text);
  return text + "\n";
}

/// With a blank after it; empty for one rank, which needs no MPI.
std::string mpi_option(const Arguments& arguments, const Report& report) {
  const std::string plugin = arguments.text("mpi");
  const std::string fix = "choose one that `srun --mpi=list` names, such as pmix, pmi2 or cray_shasta";
  if (!is_plain(plugin) || plugin == "list")
    throw usage_error(fmt::format("--mpi: {} is no plugin", quote(plugin)), fix);
  if (report.ranks == 1) return "";
  if (plugin == "none") {
    throw usage_error(
        fmt::format("with --mpi none, each of the {} ranks would take itself for the whole job", report.ranks), fix);
  }
  return fmt::format("--mpi={} ", plugin);
}

/// The budgets are spelled out, because not every cluster shows a job its memory limit.
std::string launch_line(Arguments job, const Report& report, const std::string& mpi) {
  const Resources& worker = report.machine.worker;
  for (const char* name : {"nodes", "gpus-per-node", "ranks-per-node", "gpu-memory", "node-memory", "device"}) {
    job.erase(name);
  }
  job.set("device", uses_gpus(report) ? "cuda" : "cpu");
  if (!job.has("host-memory")) job.set("host-memory", format_size_option(worker.host_bytes));
  if (!job.has("device-memory") && !uses_gpus(report))
    job.set("device-memory", format_size_option(worker.device_bytes));

  // From Slurm 22.05, srun does not inherit --cpus-per-task.
  std::string line = fmt::format(R"(srun {}--cpus-per-task="$SLURM_CPUS_PER_TASK" {})", mpi,
                                 shell_word(std::filesystem::canonical("/proc/self/exe")));
  for (const auto& word : job.words()) line += (word.starts_with("--") ? " \\\n  " : " ") + shell_word(word);
  return line + "\n";
}

void hand_to_slurm(const std::string& script) {
  FILE* sbatch = popen("sbatch", "w");
  if (sbatch == nullptr) throw machine_error("cannot start sbatch");
  const bool written = std::fwrite(script.data(), 1, script.size(), sbatch) == script.size();
  if (pclose(sbatch) != 0 || !written) {
    throw machine_error("Slurm's sbatch did not take the script", "see its message above");
  }
}

void write_script(const Arguments& arguments, Communicator& processes) {
  if (processes.rank() != 0) return;
  Arguments job = wrapped_job(arguments);
  require_unattended(job);
  job.inherit(arguments);
  if (!job.has("nodes")) job = with(job, "nodes", choose_nodes(job));
  const Allocation allocation = least_memory(job);
  const auto manifest = std::filesystem::path(job.text("output")) / "checkpoint" / "manifest.json";
  const std::string script =
      fmt::format("#!/bin/bash\n{}\n{}", directives(arguments, allocation), setup_lines(arguments)) +
      fmt::format(script_ending, fmt::arg("manifest", shell_word(manifest)),
                  fmt::arg("launch", launch_line(job, allocation.report, mpi_option(arguments, allocation.report))));
  log_text(plan_text(allocation.report));
  if (arguments.has("submit")) return hand_to_slurm(script);
  isatty(STDOUT_FILENO) != 0 ? print(script) : print_verbatim(script);
}

}  // namespace

Command sbatch_command() {
  return {.name = "sbatch",
          .wraps_job = true,
          .groups = {Group::slurm, Group::cluster},
          .summary = "Print a Slurm script that is sized for a job",
          .details =
              "Nodes, tasks, GPUs, memory and time come from the job's plan on the cluster that the options describe,\n"
              "never from this machine. Without --nodes, it takes the fewest that need no scratch space.\n",
          .examples =
              "  eigenstream sbatch --gpus-per-node 4 --gpu-memory 80GB --node-memory 512GiB \\\n"
              "      -- eig matrix.npy -o result > job.sh\n"
              "  eigenstream sbatch --submit --node-memory 256GiB --partition cpu --setup modules.sh \\\n"
              "      -- eig matrix.npy -o result --threads 64\n",
          .run = write_script};
}

}  // namespace eigenstream
