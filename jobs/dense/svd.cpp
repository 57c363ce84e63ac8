// The svd command: its options, its inputs, and its result in other formats.
#include "jobs/command/problem.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/command/stopping.hpp"
#include "ooc/io/export/write.hpp"
#include "ooc/io/input/columns.hpp"
#include "ooc/io/input/weights.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"

namespace eigenstream {
namespace {

constexpr Option svd_option_rows[] = {
    {Group::problem, "values-only", Option::Kind::flag, "", "Compute no singular vectors"},
    {Group::problem, "vectors", Option::Kind::choice, "left|right|both", "Which of u.npy and vh.npy to compute",
     "both"},
    {Group::problem, "largest", Option::Kind::count, "K", "The K largest singular values"},
    {Group::problem, "center", Option::Kind::choice, center_choices.names(),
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
    {Group::problem, "method", Option::Kind::choice, common_method_names,
     "direct is the tiled solver, for any shape; iterative finds the largest few in a few passes; vendor is one "
     "in-memory "
     "cuSOLVER or LAPACK call; auto takes the fastest that fits",
     "auto"},
};

/// The names of the arrays in the result, without their extension.
std::vector<std::string> svd_arrays(const Arguments& arguments) {
  std::vector<std::string> names{"s"};
  const SvdOptions options = svd_options(arguments, ScalarType::float64);
  if (options.left) names.emplace_back("u");
  if (options.right) names.emplace_back("vh");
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

class SvdCommand final : public Problem {
 public:
  SvdCommand(const Arguments& arguments, const ReadOptions& reading)
      : arguments_(arguments),
        reading_(reading),
        inputs_(arguments.listed_operands()),
        input_(open_columns(inputs_, reading)),
        weights_(arguments.has("weights") ? read_weights(arguments.text("weights"), input_->info(), reading)
                                          : std::vector<double>{}),
        problem_(*input_, svd_options(arguments, input_->info().type),
                 FieldOptions{arguments.choice("center", center_choices), weights_}) {
    const auto second = second_format(arguments);
    if (second && second->format == Format::hdf5) require_hdf5();
    if (second && second->format == Format::text && is_complex_type(problem_.options().type) &&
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
    Plan plan = problem_.plan(machine, std::bind_front(expects_checkpoint, stop), resume_point(resume));
    const SvdOptions& options = problem_.options();
    const Index rows = (options.left ? matrix().rows : 0) + (options.right ? matrix().cols : 0) + 1;
    const Index cols = problem_.count_for(matrix()) + (arguments_.has("center") ? 1 : 0);
    if (const auto second = second_format(arguments_))
      plan.copy_bytes = bytes_written(second->format, rows, cols, options.type);
    plan.result_bytes = rows * cols * size_of(options.type) + plan.copy_bytes;
    return plan;
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    const Results results = results_in(directory.path(), workers);
    Outcome outcome = problem_.solve(context, results, &checkpoints);
    if (const auto second = second_format(arguments_); second && workers.rank() == 0) {
      for (const std::string& array : svd_arrays(arguments_)) {
        const auto source = results.read_back(array);
        write_matrix(*source, partial_path(directory.path() / (array + second->extension)), second->format,
                     {source->info().type, reading_.threads, reading_.host_bytes});
      }
    }
    return outcome;
  }

 private:
  Arguments arguments_;
  ReadOptions reading_;
  std::vector<std::string> inputs_;
  std::unique_ptr<Source> input_;
  std::vector<double> weights_;
  SvdProblem problem_;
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
  if (arguments.has("values-only") && arguments.has("vectors")) {
    throw usage_error("--values-only and --vectors exclude one another", "keep one");
  }
}

std::unique_ptr<Problem> open_svd(const Arguments& arguments, const ReadOptions& reading) {
  return std::make_unique<SvdCommand>(arguments, reading);
}

}  // namespace

Command svd_command() {
  Command command{
      .name = "svd",
      .operands = {"INPUT..."},
      .options = svd_option_rows,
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
      .check = check_svd,
      .open = open_svd,
      .result_names = svd_results};
  return solving(std::move(command), true);
}

}  // namespace eigenstream
