// The entry points: from the callers' options to a job, and from its plan to a method.
#include "solver/methods/methods.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "solver/load/general_reader.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/passes/passes.hpp"
#include "solver/passes/threshold.hpp"
#include "solver/plan/sizing.hpp"
#include "solver/svd.hpp"

namespace eigenstream {
namespace {

SolverResult run_method(const SolverJob& job) {
  if (job.plan.method == Method::scalapack) return solve_scalapack(job);
  if (job.plan.method == Method::vendor) return solve_vendor(job);
  return job.problem.singular() && job.blocking().panel > 0 ? solve_tall(job) : solve_direct(job);
}

void require_matching_overlap(const MatrixInfo& matrix, const EigOptions& options, const Overlap* overlap) {
  if (options.generalized != (overlap != nullptr)) {
    throw usage_error("the options and the call disagree on whether there is an overlap matrix");
  }
  if (overlap != nullptr) require_overlap_for(matrix, overlap->matrix.info(), options.type);
}

SolverResult solve_pencil(Series& series) {
  auto above = series.options.overlap_threshold ? solve_above_threshold(series) : std::nullopt;
  SolverResult result = above ? std::move(*above) : solve_in_passes(series);
  if (!result.check.passed) explain_pencil_failure(result.check, result.condition(), series.options.type);
  return result;
}

}  // namespace

void require_overlap_for(const MatrixInfo& matrix, const MatrixInfo& overlap, ScalarType working_type) {
  if (overlap.rows != matrix.rows || overlap.cols != matrix.cols) {
    throw usage_error(fmt::format("the overlap matrix {} is {} by {}, but {} is {} by {}", overlap.name, overlap.rows,
                                  overlap.cols, matrix.name, matrix.rows, matrix.cols),
                      "give two square matrices of one order");
  }
  require_working_type(overlap, working_type);
}

SolverResult run_plan(const SolverJob& job) {
  std::optional<SolverResult> result = job.plan.method == Method::iterative ? solve_iterative(job) : run_method(job);
  if (result) {
    result->method = job.plan.method;
    estimate_errors(*result, job.problem);
    return std::move(*result);
  }
  if (job.checkpoints != nullptr && job.leads()) {
    job.checkpoints->log("the iterative method converges too slowly, so the run starts again without it");
    job.checkpoints->replanned(*job.plan.fallback);
  }
  return run_plan({{job.context, job.problem, *job.plan.fallback, job.checkpoints}, job});
}

SolverResult solve_eig(Context& context, const Source& input, const OpenVectors& open_vectors,
                       const EigOptions& options, const SolverPlan& plan, Checkpoints* checkpoints, Overlap* overlap) {
  require_matching_overlap(input.info(), options, overlap);
  SolverJob job{{context, size_of_problem(input.info(), options, context.workers().size()), plan, checkpoints},
                {.input = input,
                 .subset = options.subset,
                 .triangle = options.triangle,
                 .verify = options.verify,
                 .limits = options.limits,
                 .overlap = overlap,
                 .open_outputs = [&](Index count) { return VectorOutputs{{Side::symmetric, &open_vectors(count)}}; }}};
  Series series(job, options);
  if (overlap != nullptr) return solve_pencil(series);
  if (resumes_passes(series)) return solve_in_passes(series);

  // An iteration that was asked for by name has its own tolerance.
  bool graded = false;
  if (options.method != Method::iterative)
    job.review = [&](const SolverResult& plain) { return !(graded = needs_passes(job, plain)); };
  SolverResult result = run_plan(job);
  if (!graded) return result;
  series.log("the matrix is badly scaled, so its small values are computed again in passes");
  return solve_in_passes(series, result.norm);
}

SolverResult solve_svd(Context& context, const Source& input, const SvdSinks& sinks, const SvdOptions& options,
                       const SolverPlan& plan, Checkpoints* checkpoints) {
  if ((options.left && sinks.u == nullptr) || (options.right && sinks.vh_transposed == nullptr)) {
    throw usage_error("singular vectors are asked for, and there is no sink for them");
  }
  const ProblemSize problem = size_of_problem(input.info(), options, context.workers().size());
  const bool wide = is_wide(input.info());
  VectorOutputs outputs;
  if (options.left) outputs.push_back({wide ? Side::right : Side::left, sinks.u});
  if (options.right) outputs.push_back({wide ? Side::left : Side::right, sinks.vh_transposed, true});
  const Subset leading{.kind = Subset::Kind::index, .indices = {0, options.largest.value_or(problem.n)}};
  return run_plan({{context, problem, plan, checkpoints},
                   {.input = input,
                    .subset = leading,
                    .verify = options.verify,
                    .limits = options.limits,
                    .open_outputs = [&](Index /*count*/) { return outputs; }}});
}

}  // namespace eigenstream
