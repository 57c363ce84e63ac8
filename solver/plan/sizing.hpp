// The block sizes with which each method runs fastest within a budget.
#pragma once

#include "solver/state/problem_size.hpp"

namespace eigenstream {

/// The largest multiple of `unit` up to `limit` that `fits`, or 0. Whatever fits, so does anything smaller.
Index largest_that(Index unit, Index limit, const std::function<bool(Index)>& fits);

// Each is empty if the budget is too small. With `any`, the first plan that fits will do.

/// Keeps the sizes that the problem's checkpoint fixes.
std::optional<SolverPlan> fastest_direct(const ProblemSize& problem, const Machine& machine, bool any = false);
std::optional<SolverPlan> fit_vendor(const ProblemSize& problem, const Machine& machine);
/// For `count` values at one end.
std::optional<SolverPlan> fit_iterative(const ProblemSize& problem, const Machine& machine, Index count);

}  // namespace eigenstream
