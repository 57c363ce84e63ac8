#include "jobs/command/options.hpp"

#include "jobs/solve/values.hpp"
#include "ooc/core/error.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {
namespace {

using enum Option::Kind;

// Names are released for good: scripts and job files depend on them.
constexpr Option options[] = {
    {Group::results, "output", path, "DIR", "The directory for the results and report.json"},
    {Group::results, "force", flag, "",
     "Compute again, and replace whatever result DIR holds. This job's checkpoint is still used"},
    {Group::results, "trace", flag, "", "Also write trace.json, a timeline of the queues that Perfetto opens"},

    {Group::file, "output", path, "FILE", "The file to write"},
    {Group::file, "force", flag, "", "Replace FILE if it exists"},
    {Group::file, "precision", choice, precision_choices.names(), "Of the numbers in FILE (default: the input's)"},
    {Group::file, "output-format", choice, written_format_names, "The format of FILE (default: from its name)"},

    {Group::reading, "input-format", choice, format_choices.names(),
     "The format of INPUT (default: from its contents and name)"},
    {Group::reading, "shape", text, "NxM", "The size of a raw or Fortran file's matrix"},
    {Group::reading, "dtype", text, "TYPE", "Its numbers, as NumPy names them: float32, complex128, '>f8'"},
    {Group::reading, "order", choice, order_choices.names(),
     "Row by row, or column by column (default: C, and F for Fortran)"},
    {Group::reading, "offset", whole, "BYTES", "What to skip at the start of such a file"},
    {Group::reading, "packed", choice, triangle_choices<Part>.names(),
     "A raw, Fortran or text file holds only this triangle"},
    {Group::reading, "delimiter", choice, delimiter_choices.names(), "Between the cells of a text file"},
    {Group::reading, "decimal", choice, decimal_choices.names(), "Its decimal mark"},
    {Group::reading, "header-lines", whole, "N", "The lines before its first row"},
    {Group::reading, "label-columns", whole, "N", "The cells before each row's first number"},

    {Group::host, "host-memory", size, "SIZE", "Cap for matrix data (default: from free RAM and the cgroup's limit)"},
    {Group::host, "threads", count, "N", "Host threads (default: the affinity mask)"},
    {Group::host, "scratch", path, "DIR", "Where parsed text spills (default: beside FILE, else in TMPDIR)"},

    {Group::verification, "input", texts, "INPUT",
     "Where the input is now, once for each (default: where report.json says)"},
    {Group::verification, "overlap", input, "B", "The same for the overlap matrix"},
    {Group::verification, "weights", input, "FILE", "The same for svd's weights"},
    {Group::verification, "keep", input, "FILE", "The same for eig's list of samples"},

    {Group::iteration, "tolerance", number, "X",
     "The relative residual at which an iteration stops (default: 1e-8, or 1e-4 in single precision)"},
    {Group::iteration, "max-iterations", count, "N", "Give up, with exit code 3, after this many"},

    {Group::accuracy, "precision", choice, precision_choices.names(),
     "The working precision (default: the input's; double for text and integers)"},
    check_option("The result check: probe estimates every vector's error from random probes; full computes it"),

    {Group::resources, "device", choice, device_choices.names(), "What to compute on; auto takes a GPU if there is one",
     "auto"},
    {Group::resources, "gpus", ids, "0,1",
     "This rank's devices; a repeated id, or a list with --device cpu, makes several logical devices (default: the "
     "visible GPUs, shared out among a node's ranks)"},
    {Group::resources, "device-memory", size, "SIZE",
     "Hard cap per device, on the CPU too (default: most of what is free)"},
    {Group::resources, "host-memory", size, "SIZE",
     "Hard cap per rank for matrix data; the rest goes to scratch (default: from free RAM and the cgroup's limit)"},
    {Group::resources, "transport", choice, transport_choices.names(), "How the devices exchange data", "auto"},
    {Group::resources, "fp64", choice, emulation_choices.names(),
     "How a GPU multiplies large double-precision matrices; emulated is for cards that are slow at doubles", "native"},
    {Group::resources, "threads", count, "N", "Host threads per rank (default: the affinity mask)"},
    {Group::resources, "scratch", path, "DIR", "Where tiles spill (default: inside the output directory)"},
    {Group::resources, "checkpoint-every", period, "TIME",
     "Into DIR/checkpoint, or never; also on SIGUSR1, SIGTERM and SIGINT. The same command resumes", "30m"},
    {Group::resources, "time-limit", duration, "TIME",
     "Checkpoint and exit 75 before this much time has passed (default: the end of the Slurm job)"},

    {Group::planning, "dry-run", flag, "", "Print the plan (memory, scratch, bytes moved, time) and write nothing"},
    {Group::planning, "json", flag, "", "Print the plan, or the report, as JSON"},

    {Group::cluster, "nodes", count, "N", "Nodes", "1"},
    {Group::cluster, "gpus-per-node", whole, "N", "GPUs in a node, with a rank for each"},
    {Group::cluster, "ranks-per-node", count, "N", "Ranks in a node without GPUs", "1"},
    {Group::cluster, "gpu-memory", size, "SIZE", "The memory of one GPU"},
    {Group::cluster, "node-memory", size, "SIZE", "The RAM of one node"},
    {Group::cluster, "device-tflops", number, "X", "A device's double-precision GEMM rate, in TFLOP/s"},
    {Group::cluster, "link-speed", rate, "RATE", "Between host and GPU, such as 25GB/s"},
    {Group::cluster, "disk-speed", rate, "RATE", "Of the file system, for all ranks together"},
    {Group::cluster, "network-speed", rate, "RATE", "Between ranks"},

    {Group::job_file, "force", flag, "",
     "Compute every job again, and replace whatever results their directories hold"},
    {Group::job_file, "dry-run", flag, "", "Check the jobs, print their plans and write nothing"},

    {Group::slurm, "submit", flag, "", "Hand the script to Slurm instead of printing it"},
    {Group::slurm, "time", text, "TIME", "Such as 4h or 1-12:00:00 (default: from the plan, with a margin)"},
    {Group::slurm, "partition", text, "NAME", "The partition"},
    {Group::slurm, "account", text, "NAME", "The account to charge"},
    {Group::slurm, "mpi", text, "PLUGIN", "How srun starts several ranks, such as pmi2 or cray_shasta", "pmix"},
    {Group::slurm, "setup", path, "FILE", "Shell commands to copy into the script, such as module loads"},
    {Group::slurm, "slurm-option", texts, "OPTION", "One more #SBATCH line, such as --qos=long; may be repeated"},

    {Group::server, "idle-exit", duration, "TIME", "Exit after this long with no job, such as 10m (default: never)"},

    {Group::submission, "priority", integer, "N", "Higher ones run first; may be negative", "0"},
    {Group::submission, "wait", flag, "", "Wait for the job, and exit with its code"},

    {Group::status, "json", flag, "", "Print JSON"},
};

}  // namespace

std::span<const Option> option_table() { return options; }

std::string_view title_of(Group group) {
  switch (group) {
    case Group::results:
    case Group::file:
    case Group::job_file:
      return "Output";
    case Group::problem:
      return "The problem";
    case Group::iteration:
      return "Iterations";
    case Group::accuracy:
      return "Accuracy";
    case Group::reading:
      return "The input, where the file does not say or is ambiguous";
    case Group::host:
    case Group::resources:
      return "Resources (a SIZE is like 512MiB, 8GiB, 1.5GB or 8G)";
    case Group::planning:
      return "Planning";
    case Group::slurm:
      return "Slurm";
    case Group::verification:
    case Group::server:
    case Group::submission:
    case Group::status:
      return "Options";
    case Group::cluster:
      return "The cluster to plan for";
  }
  return {};
}

bool defines_job(Group group) {
  return group == Group::reading || group == Group::problem || group == Group::iteration || group == Group::accuracy;
}

void check_value(const Option& option, std::string_view value) {
  switch (option.kind) {
    case flag:
      break;
    case text:
    case texts:
    case path:
    case input:
      if (value.empty()) throw usage_error("the value is empty");
      break;
    case choice:
      parse_choice(value, option.value);
      break;
    case count:
    case whole:
      parse_whole(value, option.kind == count ? 1 : 0);
      break;
    case integer:
      parse_integer(value);
      break;
    case size:
      parse_size(value);
      break;
    case rate:
      parse_rate(value);
      break;
    case period:
      parse_period(value);
      break;
    case duration:
      parse_duration(value);
      break;
    case number:
      parse_positive(value);
      break;
    case range:
      parse_range(value);
      break;
    case interval:
      parse_interval(value);
      break;
    case ids:
      parse_ids(value);
      break;
  }
}

}  // namespace eigenstream
