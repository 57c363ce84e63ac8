#include "solver/iterative/iteration.hpp"

#include <fmt/core.h>

#include <utility>

#include "ooc/checkpoint/saved_matrix.hpp"

namespace eigenstream {
namespace {

constexpr Index default_max_iterations = 500;
constexpr Index least_search_steps = 30;

/// The last components of data may be a hundredth of the first, to which the bound is relative. For a kinship of order
/// 100,000 in single precision, a tenth of the bound left them 0.8% off.
constexpr double target_for_data = 1e-5;

SavedMatrix saved_vectors(const Solve& solve) {
  return {solve.context, solve.store(), "start vectors", solve.problem.n};
}

}  // namespace

Goal goal_of(const SolverJob& job) {
  const ProblemSize& problem = job.problem;
  Index most = job.limits.max_iterations.value_or(default_max_iterations);
  if (job.plan.fallback) most = std::min(most, job.plan.patience);
  if (job.plan.patience > 0 && !job.limits.tolerance) {
    const double bound = accuracy_bound(problem.rows(), problem.type);
    return {bound, problem.formation ? std::min(bound / 10, target_for_data) : bound / 10, most};
  }
  const double tolerance = job.limits.tolerance.value_or(is_single(problem.type) ? 1e-4 : 1e-8);
  return {tolerance, 0.8 * tolerance, most};
}

double worst_of(std::span<const double> residuals) {
  double worst = 0;
  for (const double residual : residuals) note_error(worst, residual);
  return worst;
}

Index resume_iteration(Solve& solve, Krylov& krylov) {
  if (!solve.resumes(Phase::iterations) || solve.start_column() == 0) return 0;
  // The best vectors are at the wanted end, and the checkpoint may have another number of them.
  krylov.start_from([&](Range cols, AnyView block) {
    SavedMatrix saved = saved_vectors(solve);
    const Index offset = krylov.sought().first ? 0 : saved.columns() - krylov.sizes().tracked;
    saved.restore(krylov.rows(), cols + offset, block);
  });
  return solve.start_column();
}

Ending iterate(Solve& solve, Krylov& krylov, const Goal& goal, Index before) {
  const ProblemSize& problem = solve.problem;
  const auto save = [&] {
    SavedMatrix saved = saved_vectors(solve);
    krylov.for_each_tracked([&](Range cols, AnyView block) {
      if (!block.empty()) saved.save(krylov.rows(), cols, block, CheckpointStore::Lifetime::passing);
    });
  };
  const Index saved_bytes = krylov.rows().size() * krylov.sizes().tracked * size_of(krylov.type());
  const double slack = std::max(goal.bound, accuracy_bound(problem.rows(), krylov.type())) / 2;

  std::vector<double> history;
  Index searches = 0;
  Index next_search = 0;
  double searched_value = 0;
  Index searching_passes = 0;
  solve.begin_steps();
  for (double progress = 0;;) {
    const double share = (1 - progress) * 2 / expected_iterations;
    progress += share;
    krylov.step(share);
    const Index iterations = before + std::ssize(history) + 1;
    const bool last = krylov.exhausted() || iterations >= goal.most_iterations;
    const bool converged = krylov.settle(last ? goal.bound : goal.target);
    history.push_back(worst_of(krylov.residuals()));
    if (converged && (last || iterations >= next_search)) {
      const Index passes = krylov.passes();
      const Index depth =
          krylov.sought().rough != nullptr ? std::max(iterations, passes - searching_passes) : iterations;
      const Beyond beyond = krylov.search(slack, std::max(least_search_steps, 3 * depth));
      if (beyond == Beyond::none) return {iterations, true};
      searching_passes += krylov.passes() - passes;
      // Only searches that have brought no better value are made rarer.
      const double reached = krylov.ritz_values()[krylov.sought().count - 1];
      const bool better = std::fabs(reached - std::exchange(searched_value, reached)) > slack * std::fabs(reached);
      searches = better ? 1 : searches + 1;
      next_search = iterations + searches * searches;
    }
    if (last || (goal.gives_up && goal.gives_up(history))) return {iterations};
    // The first step only finds again what a checkpoint holds.
    if (history.size() > 1) solve.pause({Phase::iterations, iterations, saved_bytes, save});
  }
}

void judge_iteration(const Ending& ending, double orthogonality_bound, CheckResult& check) {
  const double residual = check.residual.value();
  const bool converged = ending.complete && residual <= check.bound;
  check.passed = converged && check.orthogonality.value_or(0) <= orthogonality_bound;
  if (converged) return;
  check.cause = fmt::format("the iteration did not converge: after {} iterations ", ending.iterations) +
                (residual <= check.bound ? "the values found may not be the extreme ones"
                                         : fmt::format("the largest residual is {:.1e}, against a tolerance of {:.1e}",
                                                       residual, check.bound));
  check.fix = "raise --max-iterations or --tolerance, or use --method direct";
}

}  // namespace eigenstream
