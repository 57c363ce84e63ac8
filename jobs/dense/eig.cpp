// The eig command: from its options to the solver's, and from the solver's result to files.
#include "solver/eig.hpp"

#include "jobs/command/commands.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/command/result_directory.hpp"
#include "jobs/command/run_job.hpp"
#include "jobs/command/stopping.hpp"
#include "jobs/solve/spectral.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/comm/communicator.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/export/export.hpp"
#include "ooc/io/input/open.hpp"
#include "solver/check/check.hpp"
#include "solver/verify/verify.hpp"

namespace eigenstream {
namespace {

constexpr const char* values_name = "values.npy";
constexpr const char* vectors_name = "vectors.npy";

constexpr Option eig_options[] = {
    {Group::problem, "values-only", Option::Kind::flag, "", "Compute no eigenvectors"},
    {Group::problem, "smallest", Option::Kind::count, "K", "The K algebraically smallest eigenvalues"},
    {Group::problem, "largest", Option::Kind::count, "K", "The K algebraically largest eigenvalues"},
    {Group::problem, "index", Option::Kind::range, "I:J", "Eigenvalues I to J-1, counted from 0 in ascending order"},
    {Group::problem, "interval", Option::Kind::interval, "LO:HI", "The eigenvalues above LO, up to and including HI"},
    {Group::problem, "overlap", Option::Kind::input, "B", "Solve A z = lambda B z, for a positive definite B"},
    {Group::problem, "overlap-threshold", Option::Kind::number, "X",
     "Leave out the directions in which B, scaled to a unit diagonal, has eigenvalues below X"},
    {Group::problem, "triangle", Option::Kind::choice, "lower|upper",
     "Use this triangle of each input and ignore the other"},
    {Group::problem, "output-format", Option::Kind::choice, result_format_names,
     "Write the result in this format too, beside the .npy files", "npy"},
    {Group::problem, "method", Option::Kind::choice, "auto|direct|iterative|vendor|scalapack",
     "direct is the tiled solver, for any size; iterative finds the smallest or largest few in a few passes; vendor is "
     "one in-memory cuSOLVER or LAPACK call; scalapack solves in "
     "the ranks' RAM; auto takes the fastest that fits",
     "auto"},
};

Subset subset_of(const Arguments& arguments) {
  using enum Subset::Kind;
  std::vector<Subset> given;
  if (const auto count = arguments.integer("smallest")) given.push_back({.kind = smallest, .count = *count});
  if (const auto count = arguments.integer("largest")) given.push_back({.kind = largest, .count = *count});
  if (arguments.has("index")) given.push_back({.kind = index, .indices = parse_range(arguments.text("index"))});
  if (arguments.has("interval")) {
    const auto [low, high] = parse_interval(arguments.text("interval"));
    given.push_back({.kind = interval, .low = low, .high = high});
  }
  if (given.size() > 1) {
    throw usage_error("--smallest, --largest, --index and --interval exclude one another", "keep one");
  }
  return given.empty() ? Subset{} : given.front();
}

EigOptions options_for(const Arguments& arguments, const Source& input, const Source* overlap) {
  const ScalarType natural = common_type(input.info().type, (overlap != nullptr ? *overlap : input).info().type);
  return {.type = working_type(arguments, natural),
          .vectors = !arguments.has("values-only"),
          .subset = subset_of(arguments),
          .triangle = triangle_of(arguments),
          .method = method_of(arguments),
          .verify = verify_of(arguments),
          .generalized = overlap != nullptr,
          .limits = limits_of(arguments),
          .overlap_threshold = threshold_of(arguments)};
}

/// Two inputs share what one may hold in memory.
ReadOptions reading_of_each(const Arguments& arguments, ReadOptions reading) {
  if (arguments.has("overlap")) reading.host_bytes /= 2;
  return reading;
}

ResultFormat result_format(const Arguments& arguments) {
  return static_cast<ResultFormat>(parse_choice(arguments.text("output-format"), result_format_names));
}

class EigProblem final : public Problem {
 public:
  EigProblem(const Arguments& arguments, const ReadOptions& reading)
      : input_(open_source(arguments.operands().front(), reading_of_each(arguments, reading))),
        overlap_(arguments.has("overlap") ? open_source(arguments.text("overlap"), reading_of_each(arguments, reading))
                                          : nullptr),
        info_(input_->info()),
        options_(options_for(arguments, *input_, overlap_.get())),
        export_(result_format(arguments), info_, options_.vectors,
                {options_.type, reading.threads, reading.host_bytes}) {
    if (!overlap_) return;
    if (info_.rows == info_.cols) require_overlap_for(info_, overlap_->info(), options_.type);
    info_.decoded = info_.decoded + overlap_->info().decoded;
  }

  const MatrixInfo& matrix() const override { return info_; }

  Plan plan(const Machine& machine, const StopOptions& stop, const CheckpointNumbers& resume) override {
    options_.resume = resume_point(resume);
    plan_ = stoppable_plan(options_.method, std::bind_front(expects_checkpoint, stop),
                           [&] { return plan_eig(matrix(), options_, machine); });
    Plan plan = job_plan(plan_, options_.type);
    plan.result_bytes = result_bytes(options_.vectors ? plan_.vector_count : 0);
    plan.result_is_bound = options_.subset.kind == Subset::Kind::interval || options_.overlap_threshold;
    return plan;
  }

  Outcome solve(Context& context, Communicator& workers, ResultDirectory& directory,
                Checkpoints& checkpoints) const override {
    const auto path = directory.path() / vectors_name;
    checkpoints.read_vectors = [&path] { return open_npy(partial_path(path)); };
    std::optional<NpySink> vectors;
    const auto open_vectors = [&](Index count) -> Sink& {
      if (workers.rank() == 0) directory.reserve(result_bytes(count));
      return vectors.emplace(open_vector_file(workers, path, matrix().rows, count, options_.type, options_.resume));
    };
    std::optional<Overlap> overlap;
    if (overlap_) overlap.emplace(*overlap_);
    SolverResult result =
        solve_eig(context, *input_, open_vectors, options_, plan_, &checkpoints, overlap ? &*overlap : nullptr);
    overlap.reset();
    if (vectors) vectors->flush();
    workers.barrier();
    if (options_.verify == Verify::full && vectors && !result.values.empty() && result.check.passed) {
      const auto written = open_npy(partial_path(path));
      result.check = verify_eig(context, claim_of(*input_, overlap_.get(), options_, result, written.get()));
      if (overlap_ && !result.check.passed) explain_pencil_failure(result.check, result.condition(), options_.type);
    }
    if (workers.rank() == 0) {
      write_npy(partial_path(directory.path() / values_name), result.values, real_type());
      export_.write(directory.path(), result.values, partial_path(directory.path() / vectors_name));
    }
    return assess(std::move(result), overlap_ != nullptr);
  }

 private:
  ScalarType real_type() const { return make_scalar_type(false, is_single(options_.type)); }

  Index result_bytes(Index vector_count) const {
    return matrix().rows * (vector_count * size_of(options_.type) + size_of(real_type())) + export_.bytes(vector_count);
  }

  std::unique_ptr<Source> input_;
  std::unique_ptr<Source> overlap_;
  MatrixInfo info_;
  EigOptions options_;
  Export export_;
  SolverPlan plan_;
};

std::vector<std::string> eig_results(const Arguments& arguments) {
  const bool vectors = !arguments.has("values-only");
  std::vector<std::string> names = exported_names(result_format(arguments), vectors);
  if (vectors) names.emplace_back(vectors_name);
  names.emplace_back(values_name);
  return names;
}

std::unique_ptr<Problem> open_eig(const Arguments& arguments, const ReadOptions& reading) {
  return std::make_unique<EigProblem>(arguments, reading);
}

}  // namespace

Command eig_command() {
  return {.name = "eig",
          .operands = {"INPUT"},
          .groups = {Group::results, Group::problem, Group::iteration, Group::reading, Group::accuracy,
                     Group::resources, Group::planning, Group::cluster},
          .options = eig_options,
          .summary = "Eigenvalues and eigenvectors of a symmetric or Hermitian matrix",
          .details =
              "INPUT is a matrix file or gallery:NAME:N[:SEED]. DIR gets values.npy (ascending), vectors.npy (one\n"
              "eigenvector per column) and report.json. It runs alone, or under mpirun or srun --mpi=pmix.\n",
          .examples =
              "  eigenstream eig matrix.npy -o result\n"
              "  eigenstream eig stiffness.mtx -o modes --overlap mass.mtx --smallest 20\n"
              "  eigenstream eig gallery:goe:4000 -o result --device-memory 32MiB\n"
              "  eigenstream eig gallery:goe:300000 --dry-run --nodes 4 --gpus-per-node 4 \\\n"
              "      --gpu-memory 80GB --node-memory 512GiB\n",
          .run = run_job,
          .check =
              [](const Arguments& arguments) {
                if (subset_of(arguments).kind != Subset::Kind::all) require_format_for_subset(result_format(arguments));
                threshold_of(arguments);
                hints_of(arguments);
              },
          .open = open_eig,
          .result_names = eig_results};
}

}  // namespace eigenstream
