#include "solver/eig.hpp"

#include "ooc/core/error.hpp"
#include "solver/modes/sparse_method.hpp"
#include "solver/passes/passes.hpp"
#include "solver/passes/threshold.hpp"
#include "solver/plan/run.hpp"

namespace eigenstream {
namespace {

void require_matching_overlap(const MatrixInfo& matrix, const EigOptions& options, const Overlap* overlap) {
  if (options.generalized != (overlap != nullptr)) {
    throw usage_error("the options and the call disagree on whether there is an overlap matrix");
  }
  if (overlap != nullptr) require_overlap_for(matrix, overlap->matrix.info(), options.type);
}

SolverResult solve_pencil(Series& series) {
  auto above = series.options.overlap_threshold ? solve_above_threshold(series) : std::nullopt;
  SolverResult result = above ? std::move(*above) : solve_in_passes(series);
  if (!result.check.passed && result.check.cause.empty())
    explain_pencil_failure(result.check, result.condition(), series.options.type);
  return result;
}

}  // namespace

SolverResult solve_eig(Context& context, const Source& input, const OpenVectors& open_vectors,
                       const EigOptions& options, const SolverPlan& plan, Checkpoints* checkpoints, Overlap* overlap,
                       Projection* projection) {
  require_matching_overlap(input.info(), options, overlap);
  SolverJob job{{context, size_of_problem(input.info(), options, context.workers().size()), plan, checkpoints},
                {.input = input,
                 .subset = options.subset,
                 .triangle = options.triangle,
                 .verify = options.verify,
                 .limits = options.limits,
                 .overlap = overlap,
                 .open_outputs = [&](Index count) { return VectorOutputs{{Side::symmetric, &open_vectors(count)}}; },
                 .projection = projection}};
  Series series(job, options);
  if (plan.method == Method::sparse) {
    if (auto result = solve_sparse_modes(job)) return *std::move(result);
    series.move_on();
    if (checkpoints != nullptr && job.leads()) checkpoints->replanned(*plan.fallback);
    return solve_eig(context, input, open_vectors, options, *plan.fallback, checkpoints, overlap, projection);
  }
  if (overlap != nullptr) return solve_pencil(series);
  if (resumes_passes(series)) return solve_in_passes(series);

  // An iteration that was asked for by name has its own tolerance. Passes need a stored matrix, and its vectors.
  bool graded = false;
  if (options.method != Method::iterative && !options.formation && options.projected == 0)
    job.review = [&](const SolverResult& plain) { return !(graded = needs_passes(job, plain)); };
  SolverResult result = run_plan(job);
  if (!graded) return result;
  series.log("the matrix is badly scaled, so its small values are computed again in passes");
  return solve_in_passes(series, result.norm);
}

}  // namespace eigenstream
