// The iterative method: when to stop, when to give up, and the result.
#include "solver/iterative/iterative.hpp"

#include <fmt/core.h>

#include "ooc/checkpoint/saved_matrix.hpp"
#include "solver/iterative/krylov.hpp"
#include "solver/load/load.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

constexpr Index default_max_iterations = 500;
constexpr Index least_search_steps = 30;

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
  if (done <= span + 1 || history.back() <= goal.target) return false;
  const double rate = std::log(history[done - 1 - span] / history.back()) / span;
  return std::log(history.back() / goal.target) > 2 * rate * static_cast<double>(goal.most_iterations - done);
}

/// The best vectors are at the wanted end of a block, and a checkpoint's block may be of another width.
void restore_best_vectors(SavedMatrix saved, AnyView start, bool first) {
  const Index width = saved.columns();
  saved.restore({0, start.rows}, first ? Range{0, start.cols} : Range{width - start.cols, width}, start);
}

struct Ending {
  Index iterations = 0;   ///< those before a checkpoint included
  bool complete = false;  ///< the values have converged, and none is missing
};

Ending iterate(const SolverJob& job, Solve& solve, Krylov& krylov, const Goal& goal, bool first) {
  const auto saved = [&] { return SavedMatrix(job.context, solve.store(), "start vectors", job.problem.n); };
  const Range rows{0, job.problem.n};
  const Range cols{0, job.blocking().width};
  const Index before = solve.resumes(Phase::iterations) ? solve.start_column() : 0;
  if (before > 0 && job.leads()) restore_best_vectors(saved(), krylov.start(), first);
  const auto save = [&] {
    if (job.leads()) saved().save(rows, cols, krylov.best_vectors(), CheckpointStore::Lifetime::passing);
  };
  const double slack = std::max(goal.bound, accuracy_bound(job.problem.rows(), job.problem.type)) / 2;

  std::vector<double> history;
  Index searches = 0;
  Index next_search = 0;
  solve.begin_steps();
  for (double progress = 0;;) {
    const double share = (1 - progress) * 2 / expected_iterations;
    progress += share;
    krylov.step(share);
    history.push_back(worst_of(krylov.residuals));
    const Index iterations = before + std::ssize(history);
    const bool last = krylov.exhausted() || iterations >= goal.most_iterations;
    if (last ? history.back() <= goal.bound : history.back() <= goal.target && iterations >= next_search) {
      if (krylov.search(slack, std::max(least_search_steps, 3 * iterations)) == Beyond::none) return {iterations, true};
      ++searches;
      next_search = iterations + searches * searches;
    }
    if (last || (job.plan.fallback && is_hopeless(history, goal))) return {iterations};
    // The first step only finds again what a checkpoint holds.
    if (history.size() > 1)
      solve.pause({Phase::iterations, iterations, rows.size() * cols.size() * size_of(job.problem.type), save});
  }
}

std::string iteration_failure(const CheckResult& check, const Ending& ending) {
  const std::string cause =
      *check.residual <= check.bound
          ? fmt::format("after {} iterations the values found may not be the extreme ones", ending.iterations)
          : fmt::format("after {} iterations the largest residual is {:.1e}, against a tolerance of {:.1e}",
                        ending.iterations, *check.residual, check.bound);
  return "the iteration did not converge: " + cause;
}

}  // namespace

std::optional<SolverResult> solve_iterative(const SolverJob& job) {
  Context& context = job.context;
  const ProblemSize& problem = job.problem;
  Solve solve(job);
  TiledMatrix matrix(context, problem, job.blocking().tile);
  Fingerprint fingerprint;
  const Solve::State resumed{solve.resumes(Phase::iterations) ? Phase::iterations : Phase::load, solve.start_column()};
  context.stage(stage::load, [&] {
    solve.read_input(job.input, resumed, [&](const Source& input) {
      fingerprint = load_matrix(context, input, problem, job.triangle, false, matrix);
    });
  });

  const Goal goal = goal_of(job);
  const Range wanted = requested_indices(problem.n, job.subset);
  const bool first = job.subset.kind != Subset::Kind::largest;
  SolverResult result{.indices = wanted, .check = {.bound = goal.bound}, .method = Method::iterative};
  Krylov krylov(job, matrix, wanted.size(), first, fingerprint.invariants.frobenius);
  BySide<AnyView> vectors;
  Ending ending;
  context.stage(stage::iterations, [&] {
    ending = iterate(job, solve, krylov, goal, first);
    vectors = krylov.finish();
    if (job.verify != Verify::none && ending.complete) result.check.orthogonality = krylov.check();
    result.iteration = {ending.iterations, krylov.passes, krylov.residuals};
  });
  result.check.residual = worst_of(krylov.residuals);
  const bool converged = ending.complete && *result.check.residual <= goal.bound;
  result.check.passed =
      converged && result.check.orthogonality.value_or(0) <= accuracy_bound(problem.rows(), problem.type);
  if (!result.check.passed && job.plan.fallback) return std::nullopt;
  if (!converged) {
    result.check.cause = iteration_failure(result.check, ending);
    result.check.fix = "raise --max-iterations or --tolerance, or use --method direct";
  }

  const double scale = fingerprint.invariants.scale;
  result.norm = krylov.norm / scale;
  result.frobenius = static_cast<long double>(fingerprint.invariants.frobenius) / scale;
  require_representable(result.norm, problem.type);
  for (const double value : krylov.values) result.values.push_back(rounded_to(problem.type, value / scale));
  result.lowest = krylov.lowest / scale;
  if (!job.accepts(result) || problem.vectors == 0) return result;

  matrix.drop_before(problem.n);
  const Range mine{0, job.leads() ? wanted.size() : 0};
  SlabWriter writer(context, {problem, fingerprint, krylov.values, {0, wanted.size()}, job.open_outputs(wanted.size())},
                    {.slab = wanted.size()});
  static_cast<void>(writer.write({vectors.right.col_range(mine), vectors.left.col_range(mine)}, 0));
  writer.finish(result);
  return result;
}

}  // namespace eigenstream
