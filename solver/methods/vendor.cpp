// The vendor method: the same loading, checking and writing around one in-memory call of cuSOLVER or LAPACK.
#include "solver/methods/vendor.hpp"

#include "ooc/algebra/dense.hpp"
#include "solver/methods/prepare.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

std::vector<double> call_vendor(Context& context, const ProblemSize& problem, const VendorBuffers& dense) {
  if (!problem.singular())
    return solve_in_memory(context, DenseEigenproblem{dense.matrix, dense.values, problem.vectors > 0});
  auto values = solve_in_memory(context, cpu::DenseSvd{dense.matrix, dense.values, dense.u, dense.vh});
  if (problem.vectors > 0) copy_adjoint(context.compute(), dense.vh, dense.matrix.corner(problem.n, problem.n));
  return values;
}

}  // namespace

SolverResult solve_vendor(const SolverJob& job) {
  Context& context = job.context;
  const ProblemSize& problem = job.problem;
  Solve unstoppable({context, problem, job.plan});
  Preparation preparation(job, unstoppable);
  const Allocated<VendorBuffers> dense(context, problem);
  {
    const TiledMatrix matrix = preparation.load();
    context.stage(stage::load, [&] { matrix.gather_columns(context, {0, problem.n}, dense.matrix); });
  }

  auto spectrum = context.stage(
      stage::vendor, [&] { return job.leads() ? call_vendor(context, problem, dense) : std::vector<double>{}; });
  context.workers().broadcast(spectrum, 0);

  SolverResult result = preparation.select(spectrum);
  if (!job.accepts(result) || problem.vectors == 0) return result;
  const Range mine = job.leads() ? result.indices : Range{};
  SlabWriter writer(context, preparation.writer_job(spectrum, result.indices), job.blocking());
  static_cast<void>(writer.write({dense.matrix({0, problem.n}, mine), dense.u.col_range(mine)}, result.indices.begin));
  writer.finish(result);
  return result;
}

}  // namespace eigenstream
