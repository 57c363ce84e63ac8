// The svd command: from its options to the solver's, and from the solver's result to files.
#include "jobs/dense/svd.hpp"

#include <fmt/core.h>

#include "jobs/command/commands.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/command/stopping.hpp"
#include "jobs/solve/spectral.hpp"
#include "ooc/io/export/write.hpp"
#include "ooc/io/input/columns.hpp"
#include "ooc/io/input/weights.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"
#include "ooc/tiles/context.hpp"
#include "solver/svd.hpp"
#include "solver/verify/verify.hpp"

namespace eigenstream {
namespace {

constexpr Option svd_options[] = {
    {Group::problem, "values-only", Option::Kind::flag, "", "Compute no singular vectors"},
    {Group::problem, "vectors", Option::Kind::choice, "left|right|both", "Which of u.npy and vh.npy to compute",
     "both"},
    {Group::problem, "largest", Option::Kind::count, "K", "The K largest singular values"},
    {Group::problem, "center", Option::Kind::choice, "rows|columns",
     "Subtract the mean of each row, or column, and write mean.npy"},
    {Group::problem, "input-list", Option::Kind::path, "FILE", "Further inputs, one to a line, relative to FILE"},
    {Group::problem, "flatten", Option::Kind::flag, "", "Take each input as one column, in the order of numpy.ravel"},
    {Group::problem, "snapshot-axis", Option::Kind::integer, "N",
     "Take each index along this axis of an array, such as time, as one column"},
    {Group::problem, "variable", Option::Kind::text, "NAME", "The variable or dataset to take from every input"},
    {Group::problem, "weights", Option::Kind::input, "FILE",
     "A factor for each row, flat or shaped like a snapshot; applied after --center"},
    {Group::problem, "output-format", Option::Kind::choice, "npy|hdf5|mtx|text",
     "Write each result in this format too, beside its .npy file", "npy"},
    {Group::problem, "method", Option::Kind::choice, "auto|direct|iterative|vendor",
     "direct is the tiled solver, for any shape; iterative finds the largest few in a few passes; vendor is one "
     "in-memory "
     "cuSOLVER or LAPACK call; auto takes the fastest that fits",
     "auto"},
};

/// The names of the arrays in the result, without their extension.
std::vector<std::string> svd_arrays(const Arguments& arguments) {
  std::vector<std::string> names{"s"};
  if (wants_vectors(arguments, "left")) names.emplace_back("u");
  if (wants_vectors(arguments, "right")) names.emplace_back("vh");
  if (arguments.has("center")) names.emplace_back("mean");
  return names;
}

struct SecondFormat {
  Format format;
  const char* extension;
};

std::optional<SecondFormat> second_format(const Arguments& arguments) {
  const std::string name = arguments.text("output-format");
  if (name == "hdf5") return {{Format::hdf5, ".h5"}};
  if (name == "mtx") return {{Format::mtx, ".mtx"}};
  if (name == "text") return {{Format::text, ".txt"}};
  return std::nullopt;
}

class SvdProblem final : public Problem {
 public:
  SvdProblem(const Arguments& arguments, const ReadOptions& reading)
      : arguments_(arguments),
        reading_(reading),
        inputs_(arguments.listed_operands()),
        input_(open_columns(inputs_, reading)),
        weights_(arguments.has("weights") ? read_weights(arguments.text("weights"), input_->info(), reading)
                                          : std::vector<double>{}),
        options_{.type = working_type(arguments, input_->info().type),
                 .left = wants_vectors(arguments, "left"),
                 .right = wants_vectors(arguments, "right"),
                 .largest = arguments.integer("largest"),
                 .method = method_of(arguments),
                 .verify = verify_of(arguments),
                 .limits = limits_of(arguments)} {
    const auto second = second_format(arguments);
    if (second && second->format == Format::hdf5) require_hdf5();
    if (second && second->format == Format::text && is_complex_type(options_.type) &&
        svd_arrays(arguments).size() > 1) {
      throw usage_error("the result is complex, and this --output-format holds real numbers",
                        "choose npy, hdf5 or mtx");
    }
  }

  const MatrixInfo& matrix() const override { return input_->info(); }

  std::vector<std::string> warnings() const override {
    const auto disorder = numeric_disorder(inputs_);
    return disorder ? std::vector{*disorder} : std::vector<std::string>{};
  }

  Plan plan(const Machine& machine, const StopOptions& stop, const CheckpointNumbers& resume) override {
    options_.resume = resume_point(resume);
    machine_ = machine;
    stop_ = stop;
    plan_ = plan_for(matrix(), machine);
    Plan plan = job_plan(plan_, options_.type);
    const Index rows = (options_.left ? matrix().rows : 0) + (options_.right ? matrix().cols : 0) + 1;
    const Index cols = count_for(matrix()) + (arguments_.has("center") ? 1 : 0);
    plan.result_bytes = rows * cols * size_of(options_.type);
    if (const auto second = second_format(arguments_))
      plan.result_bytes += bytes_written(second->format, rows, cols, options_.type);
    return plan;
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    const auto path = [&](const std::string& array) { return directory.path() / (array + ".npy"); };
    const auto written = [&](const std::string& array) { return open_npy(partial_path(path(array))); };
    Field field(workers, *input_, field_options(arguments_, weights_, context.resources().threads));
    const Source& input = field.matrix();
    const Index left_out = field.mask().left_out();
    const SolverPlan plan = left_out == 0 ? plan_ : plan_for(input.info(), machine_held(context));
    if (left_out > 0 && workers.rank() == 0) checkpoints.replanned(plan);
    checkpoints.read_vectors = [&] { return field.mask().kept_rows(written("u")); };
    checkpoints.read_vh = [&] { return written("vh"); };

    const Index count = count_for(input.info());
    std::optional<NpySink> u;
    std::optional<NpySink> vh;
    if (options_.left)
      u.emplace(open_vector_file(workers, path("u"), matrix().rows, count, options_.type, options_.resume));
    if (options_.right)
      vh.emplace(open_vector_file(workers, path("vh"), matrix().cols, count, options_.type, options_.resume, true));
    SolverResult result = solve_svd(context, input, {field.left_vectors(u ? &*u : nullptr), vh ? &*vh : nullptr},
                                    options_, plan, &checkpoints);
    if (u) u->flush();
    if (vh) vh->flush();
    workers.barrier();

    if (options_.verify == Verify::full && (u || vh) && result.check.passed) {
      const auto left = u ? checkpoints.read_vectors() : nullptr;
      const auto right = vh ? written("vh") : nullptr;
      result.check =
          verify_svd(context, {input, result.values, left.get(), right.get(), options_.type, result.check.bound});
    }
    if (workers.rank() == 0) {
      write_npy(partial_path(path("s")), result.values, make_scalar_type(false, is_single(options_.type)));
      if (const Source* mean = field.mean()) write_npy_column(partial_path(path("mean")), *mean, options_.type);
      if (const auto second = second_format(arguments_)) {
        for (const std::string& array : svd_arrays(arguments_)) {
          const auto source = written(array);
          write_matrix(*source, partial_path(directory.path() / (array + second->extension)), second->format,
                       {source->info().type, reading_.threads, reading_.host_bytes});
        }
      }
    }
    auto explained = explained_variance(result.values, result.frobenius);
    Outcome outcome = assess(std::move(result));
    add_explained(outcome, std::move(explained));
    outcome.details.push_back({"input.missing_rows", left_out});
    if (left_out > 0) {
      outcome.rows.emplace_back(
          "left out", fmt::format("{} of {} rows, which are missing in every column", left_out, matrix().rows));
    }
    return outcome;
  }

 private:
  Index count_for(const MatrixInfo& solved) const {
    return options_.largest.value_or(std::min(solved.rows, solved.cols));
  }

  SolverPlan plan_for(const MatrixInfo& solved, const Machine& machine) const {
    SvdOptions options = options_;
    return stoppable_plan(options.method, std::bind_front(expects_checkpoint, stop_),
                          [&] { return plan_svd(solved, options, machine); });
  }

  /// Collective. Only a run reads which rows are missing, and it then plans again within what its workers have taken.
  Machine machine_held(Context& context) const {
    const auto least = [&](Index mine) { return std::llround(-context.workers().max(-static_cast<double>(mine))); };
    Machine held = machine_;
    held.worker.device_bytes = least(context.resources().device_bytes);
    held.worker.host_bytes = least(context.resources().host_bytes);
    return held;
  }

  Arguments arguments_;
  ReadOptions reading_;
  std::vector<std::string> inputs_;
  std::unique_ptr<Source> input_;
  std::vector<double> weights_;
  SvdOptions options_;
  Machine machine_;
  StopOptions stop_;
  SolverPlan plan_;
};

std::vector<std::string> svd_results(const Arguments& arguments) {
  std::vector<std::string> names;
  const auto second = second_format(arguments);
  for (const std::string& array : svd_arrays(arguments)) {
    if (second) names.push_back(array + second->extension);
    names.push_back(array + ".npy");
  }
  // The values take their name last, as a sign that the rest is there.
  std::ranges::reverse(names);
  return names;
}

void check_svd(const Arguments& arguments) {
  hints_of(arguments);
  if (arguments.has("values-only") && arguments.has("vectors")) {
    throw usage_error("--values-only and --vectors exclude one another", "keep one");
  }
  if (arguments.has("flatten") && arguments.has("snapshot-axis")) {
    throw usage_error("--flatten and --snapshot-axis exclude one another", "keep one");
  }
}

std::unique_ptr<Problem> open_svd(const Arguments& arguments, const ReadOptions& reading) {
  return std::make_unique<SvdProblem>(arguments, reading);
}

}  // namespace

bool wants_vectors(const Arguments& arguments, std::string_view side) {
  return !arguments.has("values-only") && (arguments.text("vectors") == "both" || arguments.text("vectors") == side);
}

FieldOptions field_options(const Arguments& arguments, std::span<const double> weights, int threads) {
  FieldOptions options{.weights = weights, .threads = threads};
  using enum CenteredSource::Center;
  if (arguments.has("center")) options.center = arguments.text("center") == "rows" ? rows : columns;
  return options;
}

Command svd_command() {
  return {
      .name = "svd",
      .operands = {"INPUT..."},
      .groups = {Group::results, Group::problem, Group::iteration, Group::reading, Group::accuracy, Group::resources,
                 Group::planning, Group::cluster},
      .options = svd_options,
      .summary = "The thin singular value decomposition of a matrix of any shape",
      .details =
          "Several inputs are blocks of columns, in the order given. DIR gets u.npy, s.npy (descending) and vh.npy,\n"
          "as from numpy.linalg.svd(full_matrices=False), and report.json. A row that is missing in every column,\n"
          "such as land in a field of the sea, is left out, and is NaN in u.npy and mean.npy.\n",
      .examples =
          "  eigenstream svd matrix.npy -o result\n"
          "  eigenstream svd snapshot_*.npy -o modes --flatten --center rows --largest 50\n"
          "  eigenstream svd sst_*.nc -o modes --variable sst --snapshot-axis 0 --center rows --weights w.npy\n"
          "  eigenstream svd gallery:gaussian:100000x200 -o result --device-memory 64MiB\n",
      .run = run_job,
      .check = check_svd,
      .open = open_svd,
      .result_names = svd_results};
}

}  // namespace eigenstream
