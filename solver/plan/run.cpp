#include "solver/plan/run.hpp"

#include "solver/iterative/iterative.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/tall/tall.hpp"

namespace eigenstream {
namespace {

SolverResult run_method(const SolverJob& job) {
  if (job.plan.method == Method::scalapack) return solve_scalapack(job);
  if (job.plan.method == Method::vendor) return solve_vendor(job);
  return job.problem.singular() && job.blocking().panel > 0 ? solve_tall(job) : solve_direct(job);
}

}  // namespace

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

}  // namespace eigenstream
