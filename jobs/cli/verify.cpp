// The verify command: a finished result checked again, in full, against the input that its report names.
#include "solver/verify/verify.hpp"

#include <fmt/core.h>
#include <omp.h>

#include "jobs/batch/problems.hpp"
#include "jobs/command/commands.hpp"
#include "jobs/command/disk.hpp"
#include "jobs/command/machine.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/report/console.hpp"
#include "jobs/report/progress_bar.hpp"
#include "jobs/report/summary.hpp"
#include "jobs/solve/dense.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/input/columns.hpp"
#include "ooc/io/input/gallery.hpp"
#include "ooc/io/input/weights.hpp"
#include "ooc/io/text/sample_names.hpp"
#include "ooc/tiles/context.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

StoredReport finished_report(const fs::path& directory) {
  const fs::path path = directory / "report.json";
  const auto stored = fs::exists(path) ? parse_report(read_file(path)) : std::nullopt;
  // A batch keeps its result though some items failed, and so does a stream that was cut short.
  const bool kept =
      stored && (stored->ok || stored->files.contains(status_file) || stored->files.contains(product_file));
  if (!kept || !stored->job.contains("input") || !stored->job.contains("command")) {
    throw usage_error(directory.string() + " holds no finished result", "name the -o directory of a run that exited 0");
  }
  return *stored;
}

/// The options that decided the result, among them those that say how to read the input.
Arguments original_arguments(const JobKey& job) {
  Arguments arguments(find_solving_command(job.at("command")));
  for (const auto& [key, value] : job) {
    if (!key.starts_with("--")) continue;
    const std::string name = key.substr(2);
    if (name.find(' ') != std::string::npos) continue;  // an input's size or time
    arguments.set(name, arguments.option(name).kind == Option::Kind::flag ? "" : value);
  }
  return arguments;
}

std::string still_there(const std::string& name, const char* option) {
  if (name.starts_with(gallery_prefix) || file_of(name) || fs::is_directory(name)) return name;
  throw usage_error(fmt::format("the input {} is no longer there", name),
                    fmt::format("give {} with its new name", option));
}

std::vector<std::string> input_names(const Arguments& arguments, const JobKey& job) {
  if (arguments.has("input")) return arguments.texts("input");
  std::vector<std::string> names;
  for (std::string entry = "input"; job.contains(entry); entry = fmt::format("input {}", names.size() + 1)) {
    if (job.contains(entry + " read from a pipe at")) {
      throw usage_error("an input came through a pipe", "give --input for each input, with a file in its place");
    }
    names.push_back(still_there(job.at(entry), "--input"));
  }
  return names;
}

std::string overlap_name(const Arguments& arguments, const Arguments& original) {
  return arguments.has("overlap") ? arguments.text("overlap") : still_there(original.text("overlap"), "--overlap");
}

std::vector<double> read_values(const fs::path& path, Index count, bool descending) {
  const auto source = open_or_fail_check([&] { return open_npy(path); });
  const MatrixInfo& info = source->info();
  if (info.rows != count || info.cols != 1 || is_complex_type(info.type)) {
    throw Error(ExitCode::check,
                fmt::format("{} does not hold the {} real values that the report lists", info.name, count));
  }
  std::vector<double> values(count);
  source->read(0, 0, View<double>{values.data(), count, 1, count});
  if (descending ? !std::ranges::is_sorted(values, std::greater{}) || values.back() < 0
                 : !std::ranges::is_sorted(values)) {
    throw Error(ExitCode::check,
                info.name + (descending ? " does not descend to zero or above" : " is not in ascending order"));
  }
  return values;
}

/// A stored result, and what it was made from.
struct Archive {
  fs::path directory;
  const StoredReport& report;
  const Arguments& original;
  const Source& matrix;

  ScalarType type() const { return make_scalar_type(is_complex_type(matrix.info().type), report.single); }
  std::unique_ptr<Source> open_if(bool there, const char* name) const {
    return there ? open_or_fail_check([&] { return open_npy(directory / name); }) : nullptr;
  }
};

CheckResult verify_stored_eig(Context& context, const Archive& archive, const Source* overlap,
                              const std::vector<Index>& kept) {
  const StoredReport& report = archive.report;
  const auto values = read_values(archive.directory / "values.npy", report.value_count, false);
  const EigOptions options = eig_options(archive.original, archive.matrix, overlap);
  const auto vectors = archive.open_if(options.vectors, "vectors.npy");
  const Subset::Kind end = options.subset.kind;
  using enum Subset::Kind;
  const Composition composition(
      archive.matrix, form_options(archive.original, archive.matrix.info().format == "bed", false, false), kept);
  const Composed composed(context, composition, options.triangle, archive.type());
  return verify_eig(context, {.matrix = composed.matrix(),
                              .triangle = options.triangle,
                              .values = values,
                              .vectors = vectors.get(),
                              .type = archive.type(),
                              .norm = report.norm,
                              .tolerance = report.tolerance,
                              .overlap = overlap,
                              .passes = report.passes,
                              .overlap_threshold = report.left_out > 0 ? options.overlap_threshold : std::nullopt,
                              .end = end == largest || end == smallest ? end : all});
}

CheckResult verify_stored_svd(Context& context, const Archive& archive, std::span<const double> weights) {
  const auto values = read_values(archive.directory / "s.npy", archive.report.value_count, true);
  const Field field(context.workers(), archive.matrix,
                    {archive.original.choice("center", center_choices), weights, context.resources().threads});
  const SvdOptions options = svd_options(archive.original, archive.type());
  const auto u = field.mask().kept_rows(archive.open_if(options.left, "u.npy"));
  const auto vh = archive.open_if(options.right, "vh.npy");
  return verify_svd(context,
                    {field.matrix(), values, u.get(), vh.get(), archive.type(), archive.report.tolerance, true});
}

Verdict verify_spectrum(const Arguments& arguments, const StoredReport& report, const Arguments& original,
                        const Placement& placement, ReadOptions reading, Communicator& processes) {
  const fs::path directory = arguments.operands().front();
  if (report.value_count == 0)
    throw usage_error(directory.string() + " holds no eigenvalues, so there is nothing to check");
  std::unique_ptr<Source> overlap;
  if (report.job.contains("--overlap")) {
    reading = reading_of_each(reading, true);
    overlap = open_source(overlap_name(arguments, original), reading);
  }
  const auto matrix = open_columns(input_names(arguments, report.job), reading);
  std::vector<double> weights;
  if (report.job.contains("--weights")) {
    weights = read_weights(
        arguments.has("weights") ? arguments.text("weights") : still_there(original.text("weights"), "--weights"),
        matrix->info(), reading);
  }
  std::vector<Index> kept;
  if (report.job.contains("--keep")) {
    kept = read_sample_list(
        arguments.has("keep") ? arguments.text("keep") : still_there(original.text("keep"), "--keep"), matrix->info());
  }
  const Archive archive{directory, report, original, *matrix};

  // The matrices, and the vectors with their products, in double precision.
  const auto rows = static_cast<double>(matrix->info().rows);
  const auto cols = static_cast<double>(matrix->info().cols);
  const double formed =
      original.has("gram") || original.has("kernel") || matrix->info().format == "bed" ? std::max(rows, cols) : 0;
  const double entries =
      rows * cols * (overlap ? 2 : 1) + formed * formed + 2 * (rows + cols) * static_cast<double>(report.value_count);
  const PlanForBudget demand = adaptable(entries * (is_complex_type(archive.type()) ? 16 : 8));
  const auto plan = [&](const Machine& machine) {
    return Plan{.stages = {{stage::verify, 0, 1}}, .demand = demand(machine.worker.device_bytes)};
  };
  Venue venue;
  Job job(processes, venue, console_caller(processes));
  job.place(placement);
  CheckResult result;
  job.run(plan, [&](Context& context, int local_index) {
    const CheckResult found = report.job.at("command") == "svd"
                                  ? verify_stored_svd(context, archive, weights)
                                  : verify_stored_eig(context, archive, overlap.get(), kept);
    if (local_index == 0) result = found;
    return Outcome{};
  });
  return {.check = result,
          .fault = result.cause.empty() ? "it is not a solution for " + matrix->info().name : result.cause};
}

/// On the host alone, which has the memory and the threads of all of this process's workers.
Verdict verify_arrays(const Arguments& arguments, const StoredReport& report, Arguments original,
                      const Placement& placement, const ReadOptions& reading, Communicator& processes) {
  original.erase("initial");
  const auto inputs = input_names(arguments, report.job);
  if (inputs.size() != original.command().operands.size()) {
    throw usage_error(fmt::format("--input is given {} time(s)", inputs.size()),
                      "give it once for each input of " + usage_of(original.command()));
  }
  for (const std::string& input : inputs) original.add_operand(input);
  if (report.job.contains("--overlap")) {
    const std::string overlap = overlap_name(arguments, original);
    original.erase("overlap");
    original.set("overlap", overlap);
  }
  const auto problem = original.command().open(original, reading);

  Progress progress({{stage::verify, 0, 1}}, processes.rank() == 0 ? progress_bar() : nullptr);
  Audit audit{arguments.operands().front(), report, processes, 0, 0, [&](double fraction) {
                progress.advanced(stage::verify, fraction);
              }};
  for (const Resources& worker : placement.workers) {
    audit.host_bytes += beside_reader(problem->matrix(), worker).host_bytes;
    audit.threads += worker.threads;
  }
  omp_set_num_threads(audit.threads);
  progress.stage_started(stage::verify);
  return dynamic_cast<const AuditedProblem&>(*problem).verify(audit);
}

void verify_directory(const Arguments& arguments, Communicator& processes) {
  const std::string directory = arguments.operands().front();
  const StoredReport report = finished_report(directory);
  const Arguments original = original_arguments(report.job);
  // The directory is only read: it may be an archive, or someone else's.
  const fs::path scratch = arguments.has("scratch") ? fs::path(arguments.text("scratch")) : fs::temp_directory_path();
  const Placement placement = place_workers(processes, resource_request(arguments, scratch));
  const ReadOptions reading = reading_for(original, placement.smallest);

  const std::string& command = report.job.at("command");
  const Verdict verdict = command == "eig" || command == "svd"
                              ? verify_spectrum(arguments, report, original, placement, reading, processes)
                              : verify_arrays(arguments, report, original, placement, reading, processes);
  if (processes.rank() == 0) {
    print(fmt::format("{}: {}{}{}\n", directory, describe_check(verdict.check), verdict.extent.empty() ? "" : "; ",
                      verdict.extent));
  }
  if (!verdict.check.passed) {
    throw Error(ExitCode::check, fmt::format("{} fails its check: {}", directory, verdict.fault),
                "the result or an input has changed since the run");
  }
}

}  // namespace

Command verify_command() {
  return {.name = "verify",
          .operands = {"DIR"},
          .groups = {Group::verification, Group::resources},
          .summary = "Check a finished result again, in full, against its input",
          .details =
              "It computes every residual and every inner product of the .npy files in double precision, under any\n"
              "budget, and exits 3 if one is beyond the bound. Values alone are checked by their sum and norm.\n"
              "Of a batch, it checks each item that status.npy calls good, and that the others are NaN.\n",
          .examples =
              "  eigenstream verify result\n"
              "  mpirun -n 4 eigenstream verify result --input /archive/matrix.npy\n",
          .run = [](const Arguments& arguments, Communicator& processes) {
            together(processes, [&] { verify_directory(arguments, processes); });
          }};
}

}  // namespace eigenstream
