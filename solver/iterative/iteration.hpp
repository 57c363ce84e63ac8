// The loop of the block iteration on any operator: when to stop, when to give up, and its checkpoints.
#pragma once

#include "solver/iterative/krylov.hpp"
#include "solver/methods/methods.hpp"

namespace eigenstream {

/// What an estimate assumes: no plan can know how fast an iteration will converge.
constexpr double expected_iterations = 10;

struct Goal {
  double bound = 0;   ///< what the result must meet
  double target = 0;  ///< what the recurrence aims at, which leaves room for its difference from the true residual
  Index most_iterations = 0;
  /// Asked after each step, with the worst residual of every step of this call so far. May be empty.
  std::function<bool(std::span<const double> history)> gives_up;
};

/// The tolerance that was given. Without one, a method that the plan chose goes on to the direct method's accuracy.
Goal goal_of(const SolverJob& job);

struct Ending {
  Index iterations = 0;   ///< those before a checkpoint included
  bool complete = false;  ///< the values have converged, and none is missing
};

/// Collective. Has the iteration start from the checkpoint's vectors, if it has any. Returns the iterations behind
/// them.
Index resume_iteration(Solve& solve, Krylov& krylov);

/// Collective. `before` iterations have been taken.
Ending iterate(Solve& solve, Krylov& krylov, const Goal& goal, Index before);

/// NaN counts as infinite.
double worst_of(std::span<const double> residuals);

/// Fills in whether the check passed, from its figures, and why not.
void judge_iteration(const Ending& ending, double orthogonality_bound, CheckResult& check);

}  // namespace eigenstream
