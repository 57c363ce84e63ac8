// The svd command: its options, its inputs, and its result in other formats.
#include "jobs/command/problem.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/command/stopping.hpp"
#include "ooc/io/input/columns.hpp"
#include "ooc/io/input/weights.hpp"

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
    {Group::problem, "method", Option::Kind::choice, svd_method_names,
     "direct is the tiled solver, for any shape; iterative finds the largest few in a few passes; vendor is one "
     "in-memory "
     "cuSOLVER or LAPACK call; auto takes the fastest that fits",
     "auto"},
};

/// The values take their name last, as a sign that the rest is there.
std::vector<ResultArray> svd_arrays(const Arguments& arguments, const MatrixInfo& input) {
  const SvdOptions options = svd_options(arguments, input.type);
  const Index count = std::min({input.rows, input.cols, options.largest.value_or(input.cols)});
  const Element element = Element::of(options.type);
  std::vector<ResultArray> arrays;
  if (const auto center = arguments.choice("center", center_choices))
    arrays.push_back({"mean.npy", {center == CenteredSource::Center::rows ? input.rows : input.cols}, element, false});
  if (options.right) arrays.push_back({"vh.npy", {count, input.cols}, element, false});
  if (options.left) arrays.push_back({"u.npy", {input.rows, count}, element, false});
  arrays.push_back({"s.npy", {count}, Element::of(real_type_of(options.type)), false});
  return arrays;
}

ResultFormat svd_format(const Arguments& arguments) {
  return result_format(arguments) == ResultFormat::hdf5 ? ResultFormat::hdf5_each : result_format(arguments);
}

class SvdCommand final : public Problem {
 public:
  SvdCommand(const Arguments& arguments, const ReadOptions& reading)
      : inputs_(arguments.listed_operands()),
        input_(open_columns(inputs_, reading)),
        weights_(arguments.has("weights") ? read_weights(arguments.text("weights"), input_->info(), reading)
                                          : std::vector<double>{}),
        problem_(*input_, svd_options(arguments, input_->info().type),
                 FieldOptions{arguments.choice("center", center_choices), weights_}),
        export_(svd_format(arguments), input_->info(), reading, svd_arrays(arguments, input_->info())) {}

  const MatrixInfo& matrix() const override { return input_->info(); }

  std::vector<std::string> warnings() const override {
    const auto disorder = numeric_disorder(inputs_);
    return disorder ? std::vector{*disorder} : std::vector<std::string>{};
  }

  Plan plan(const Machine& machine, const StopOptions& stop, const CheckpointNumbers& resume) override {
    Plan plan = problem_.plan(machine, std::bind_front(expects_checkpoint, stop), resume_point(resume));
    plan.result_bytes = export_.bytes();
    plan.copy_bytes = export_.copy_bytes();
    return plan;
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    Outcome outcome = problem_.solve(context, results_in(directory.path(), workers), &checkpoints);
    export_.write(workers, directory.path());
    return outcome;
  }

 private:
  std::vector<std::string> inputs_;
  std::unique_ptr<Source> input_;
  std::vector<double> weights_;
  SvdProblem problem_;
  Export export_;
};

std::vector<std::string> svd_results(const Arguments& arguments) {
  std::vector<std::string> files;
  for (const ResultArray& array : svd_arrays(arguments, {})) files.push_back(array.file);
  return with_copies(svd_format(arguments), files);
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
