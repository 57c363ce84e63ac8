// The eig command: its options, its inputs, and its result in other formats.
#include "jobs/command/problem.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/command/stopping.hpp"
#include "ooc/io/input/sample_columns.hpp"
#include "ooc/io/text/sample_names.hpp"

namespace eigenstream {
namespace {

constexpr const char* values_name = "values.npy";
constexpr const char* vectors_name = "vectors.npy";
constexpr const char* projected_name = "projected.npy";

constexpr Option eig_option_rows[] = {
    {Group::problem, "values-only", Option::Kind::flag, "", "Compute no eigenvectors"},
    {Group::problem, "smallest", Option::Kind::count, "K", "The K algebraically smallest eigenvalues"},
    {Group::problem, "largest", Option::Kind::count, "K", "The K algebraically largest eigenvalues"},
    {Group::problem, "index", Option::Kind::range, "I:J", "Eigenvalues I to J-1, counted from 0 in ascending order"},
    {Group::problem, "interval", Option::Kind::interval, "LO:HI", "The eigenvalues above LO, up to and including HI"},
    {Group::problem, "gram", Option::Kind::choice, gram_choices.names(),
     "INPUT is data X, and the matrix is X X^H for its rows, or X^H X for its columns"},
    {Group::problem, "kernel", Option::Kind::choice, kernel_choices.names(),
     "INPUT is data, and the matrix is exp(-G |x_i - x_j|^2) over its rows"},
    {Group::problem, "gamma", Option::Kind::number, "G", "The kernel's G"},
    {Group::problem, "kinship", Option::Kind::choice, kinship_choices.names(),
     "The matrix of a PLINK .bed file: as plink2 --make-rel meanimpute, or as GEMMA's -gk 1", "standardized"},
    {Group::problem, "keep", Option::Kind::input, "FILE",
     "Only the samples listed, one to a line: by id or label, or else by row number from 1"},
    {Group::problem, "center", Option::Kind::flag, "", "Subtract the means of the matrix's rows and columns"},
    {Group::problem, "project", Option::Kind::input, "Y",
     "Write projected.npy = Z^H Y; with --values-only, no eigenvector is formed for it"},
    {Group::problem, "overlap", Option::Kind::input, "B", "Solve A z = lambda B z, for a positive definite B"},
    {Group::problem, "overlap-threshold", Option::Kind::number, "X",
     "Leave out the directions in which B, scaled to a unit diagonal, has eigenvalues below X"},
    {Group::problem, "triangle", Option::Kind::choice, triangle_choices<Triangle>.names(),
     "Use this triangle of each input and ignore the other"},
    {Group::problem, "output-format", Option::Kind::choice, result_format_choices.names(),
     "Write the result in this format too, beside the .npy files", "npy"},
    {Group::problem, "method", Option::Kind::choice, method_choices.names(),
     "direct is the tiled solver, for any size; iterative finds the smallest or largest few in a few passes; sparse "
     "finds them without making a sparse input dense; vendor is "
     "one in-memory cuSOLVER or LAPACK call; scalapack solves in "
     "the ranks' RAM; auto takes the fastest that fits",
     "auto"},
};

Composition composition_of(const Arguments& arguments, const Source& input) {
  const bool keeps = arguments.has("keep");
  return {input, form_options(arguments, input.info().format == "bed", arguments.has("overlap"), keeps),
          keeps ? read_sample_list(arguments.text("keep"), input.info()) : std::vector<Index>{}};
}

std::unique_ptr<Source> open_projected(const Arguments& arguments, const Source& input, const ReadOptions& reading) {
  return arguments.has("project") ? open_sample_columns(arguments.text("project"), input.info(), reading) : nullptr;
}

/// GCTA's and GEMMA's formats have no place for it.
bool copies_projected(ResultFormat format) { return format != ResultFormat::gcta && format != ResultFormat::gemma; }

class EigCommand final : public Problem {
 public:
  EigCommand(const Arguments& arguments, const ReadOptions& reading, const ReadOptions& of_each)
      : input_(open_source(arguments.operands().front(), of_each)),
        overlap_(arguments.has("overlap") ? open_source(arguments.text("overlap"), of_each) : nullptr),
        problem_(composition_of(arguments, *input_), overlap_.get(), eig_options(arguments, *input_, overlap_.get()),
                 open_projected(arguments, *input_, reading).get()),
        format_(result_format(arguments)),
        reading_(reading),
        export_(export_of(0)) {}

  const MatrixInfo& matrix() const override { return problem_.matrix(); }

  Plan plan(const Machine& machine, const StopOptions& stop, const CheckpointNumbers& resume) override {
    Plan plan = problem_.plan(machine, std::bind_front(expects_checkpoint, stop), resume_point(resume));
    const Export planned = export_of(problem_.vector_count());
    plan.result_bytes = planned.bytes();
    plan.copy_bytes = planned.copy_bytes();
    plan.result_is_bound =
        problem_.options().subset.kind == Subset::Kind::interval || problem_.options().overlap_threshold;
    return plan;
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    Results results = results_in(directory.path(), workers);
    results.open = [&, open = results.open](const std::string& name, const ArrayForm& form, const ResumePoint& resume) {
      if (workers.rank() == 0 && name == "vectors") directory.reserve(export_of(form.shape.back()).bytes());
      return open(name, form, resume);
    };
    Outcome outcome = problem_.solve(context, results, &checkpoints);
    export_.write(workers, directory.path());
    return outcome;
  }

 private:
  Export export_of(Index vector_count) const {
    const ScalarType type = problem_.options().type;
    std::vector<ResultArray> arrays{{values_name, {matrix().rows}, Element::of(real_type_of(type)), false}};
    if (problem_.options().vectors) arrays.push_back({vectors_name, {matrix().rows, vector_count}, Element::of(type)});
    if (const auto& y = problem_.projected(); y && copies_projected(format_))
      arrays.push_back({projected_name, y->shape(vector_count), Element::of(y->type()), false});
    return {format_, matrix(), reading_, arrays};
  }

  std::unique_ptr<Source> input_;
  std::unique_ptr<Source> overlap_;
  Eigenproblem problem_;
  ResultFormat format_;
  ReadOptions reading_;
  Export export_;
};

std::vector<std::string> eig_results(const Arguments& arguments) {
  const ResultFormat format = result_format(arguments);
  std::vector<std::string> names{values_name};
  if (!arguments.has("values-only")) names.insert(names.begin(), vectors_name);
  if (!arguments.has("project")) return with_copies(format, names);
  if (!copies_projected(format)) names = with_copies(format, names);
  names.insert(names.begin(), projected_name);
  return copies_projected(format) ? with_copies(format, names) : names;
}

std::unique_ptr<Problem> open_eig(const Arguments& arguments, const ReadOptions& reading) {
  return std::make_unique<EigCommand>(arguments, reading, reading_of_each(reading, arguments.has("overlap")));
}

void check_eig(const Arguments& arguments) {
  form_options(arguments, false, arguments.has("overlap"), arguments.has("keep"));
  if (subset_of(arguments).kind != Subset::Kind::all) require_format_for_subset(result_format(arguments));
  if (arguments.has("overlap-threshold") && !arguments.has("overlap"))
    throw usage_error("--overlap-threshold applies to an overlap matrix", "give --overlap too");
}

}  // namespace

Command eig_command() {
  Command command{
      .name = "eig",
      .operands = {"INPUT"},
      .options = eig_option_rows,
      .summary = "Eigenvalues and eigenvectors of a symmetric or Hermitian matrix",
      .details =
          "INPUT is a matrix file or gallery:NAME:N[:SEED]; or a PLINK .bed file, or data with --gram or --kernel,\n"
          "from which the matrix is formed. DIR gets values.npy (ascending), vectors.npy (one eigenvector per\n"
          "column) and report.json. It runs alone, or under mpirun or srun --mpi=pmix.\n",
      .examples =
          "  eigenstream eig matrix.npy -o result\n"
          "  eigenstream eig stiffness.mtx -o modes --overlap mass.mtx --smallest 20\n"
          "  eigenstream eig cohort.bed -o components --largest 10\n"
          "  eigenstream eig gallery:goe:4000 -o result --device-memory 32MiB\n"
          "  eigenstream eig gallery:goe:300000 --dry-run --nodes 4 --gpus-per-node 4 \\\n"
          "      --gpu-memory 80GB --node-memory 512GiB\n",
      .check = check_eig,
      .open = open_eig,
      .result_names = eig_results};
  return solving(std::move(command), true);
}

}  // namespace eigenstream
