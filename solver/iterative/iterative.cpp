// The iterative method: when to stop, when to give up, and the result.
#include "solver/estimate.hpp"
#include "solver/iterative/krylov.hpp"
#include "solver/load.hpp"
#include "solver/methods.hpp"
#include "solver/saved_matrix.hpp"
#include "solver/spectrum.hpp"
#include "solver/stages.hpp"

namespace eigenstream {
namespace {

constexpr Index default_max_iterations = 500;

struct Goal {
  double bound;   ///< what the result must meet
  double target;  ///< what the recurrence aims at, which leaves room for its difference from the true residual
  Index most_iterations;
};

Goal goal_of(const SolverJob& job) {
  const ProblemSize& problem = job.problem;
  Index most = job.limits.max_iterations.value_or(default_max_iterations);
  if (job.plan.fallback) most = std::min(most, job.plan.patience);
  if (job.plan.fallback && !job.limits.tolerance) {
    const double bound = accuracy_bound(problem.rows(), problem.type);
    return {bound, bound / 10, most};
  }
  const double tolerance = job.limits.tolerance.value_or(is_single(problem.type) ? 1e-4 : 1e-8);
  return {tolerance, 0.8 * tolerance, most};
}

double worst_of(const std::vector<double>& residuals) {
  double worst = 0;
  for (const double residual : residuals) note_error(worst, residual);
  return worst;
}

/// Krylov methods speed up as they go, so it takes twice too slow a rate.
bool is_hopeless(const std::vector<double>& history, const Goal& goal) {
  constexpr Index span = 3;
  const Index done = std::ssize(history);
  if (done <= span + 1) return false;
  const double rate = std::log(history[done - 1 - span] / history.back()) / span;
  return std::log(history.back() / goal.target) > 2 * rate * static_cast<double>(goal.most_iterations - done);
}

/// Returns the number of iterations, those before a checkpoint included.
Index iterate(const SolverJob& job, Checkpointer& steps, Krylov& krylov, const Goal& goal) {
  const auto saved = [&] { return SavedMatrix(job.context, steps.store(), "start vectors", job.problem.n); };
  const Range rows{0, job.problem.n};
  const Range cols{0, job.blocking().width};
  const Index before = steps.resumes(Phase::iterations) ? steps.start_column() : 0;
  if (before > 0 && job.leads()) saved().restore(rows, cols, krylov.start());
  const auto save = [&] {
    if (job.leads()) saved().save(rows, cols, krylov.best_vectors(), CheckpointStore::Lifetime::passing);
  };

  std::vector<double> history;
  steps.begin_steps();
  for (double progress = 0;;) {
    const double share = (1 - progress) * 2 / expected_iterations;
    progress += share;
    krylov.step(share);
    history.push_back(worst_of(krylov.residuals));
    const Index iterations = before + std::ssize(history);
    if (history.back() <= goal.target || krylov.exhausted() || iterations >= goal.most_iterations) return iterations;
    if (job.plan.fallback && is_hopeless(history, goal)) return iterations;
    // The first step only finds again what a checkpoint holds.
    if (history.size() > 1)
      steps.pause({Phase::iterations, iterations, rows.size() * cols.size() * size_of(job.problem.type), save});
  }
}

}  // namespace

std::optional<SolverResult> solve_iterative(const SolverJob& job) {
  Context& context = job.context;
  const ProblemSize& problem = job.problem;
  Checkpointer steps(job);
  TiledMatrix matrix(context, problem, job.blocking().tile);
  Fingerprint fingerprint;
  const Checkpointer::State resumed{steps.resumes(Phase::iterations) ? Phase::iterations : Phase::load,
                                    steps.start_column()};
  context.stage(stage::load, [&] {
    steps.read_input(job.input, resumed, [&](const Source& input) {
      fingerprint = load_matrix(context, input, problem, job.triangle, false, matrix);
    });
  });

  const Goal goal = goal_of(job);
  const Range wanted = requested_indices(problem.n, job.subset);
  const bool first = job.subset.kind != Subset::Kind::largest;
  SolverResult result{.indices = wanted, .check = {.bound = goal.bound}, .method = Method::iterative};
  Krylov krylov(job, matrix, wanted.size(), first, fingerprint.invariants.frobenius);
  BySide<AnyView> vectors;
  context.stage(stage::iterations, [&] {
    const Index iterations = iterate(job, steps, krylov, goal);
    vectors = krylov.finish();
    if (job.verify != Verify::none && worst_of(krylov.residuals) <= goal.bound)
      result.check.orthogonality = krylov.check();
    result.iteration = {iterations, krylov.passes, krylov.residuals};
  });
  result.check.residual = worst_of(krylov.residuals);
  result.check.passed = *result.check.residual <= goal.bound &&
                        result.check.orthogonality.value_or(0) <= accuracy_bound(problem.rows(), problem.type);
  if (!result.check.passed && job.plan.fallback) return std::nullopt;

  const double scale = fingerprint.invariants.scale;
  result.norm = krylov.norm / scale;
  result.frobenius = static_cast<long double>(fingerprint.invariants.frobenius) / scale;
  require_representable(result.norm, problem.type);
  for (const double value : krylov.values)
    result.values.push_back(is_single(problem.type) ? static_cast<float>(value / scale) : value / scale);
  if (problem.vectors == 0) return result;

  matrix.drop_before(problem.n);
  const Range mine{0, job.leads() ? wanted.size() : 0};
  SlabWriter writer(context, {problem, fingerprint, krylov.values, {0, wanted.size()}, job.open_outputs(wanted.size())},
                    {.slab = wanted.size()});
  static_cast<void>(writer.write({vectors.right.col_range(mine), vectors.left.col_range(mine)}, 0));
  writer.finish(result);
  return result;
}

}  // namespace eigenstream
