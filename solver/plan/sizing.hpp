// The sizes of a problem, and the block sizes with which each method runs fastest within a budget.
#pragma once

#include "solver/eig.hpp"
#include "solver/state/problem_size.hpp"
#include "solver/svd.hpp"

namespace eigenstream {

/// Both throw a usage error for a shape, a type or a subset that cannot be solved.
ProblemSize size_of_problem(const MatrixInfo& matrix, const EigOptions& options, int workers);
ProblemSize size_of_problem(const MatrixInfo& matrix, const SvdOptions& options, int workers);

void require_working_type(const MatrixInfo& matrix, ScalarType working_type);

/// The largest multiple of `unit` up to `limit` that `fits`, or 0. Whatever fits, so does anything smaller.
Index largest_that(Index unit, Index limit, const std::function<bool(Index)>& fits);

// Each is empty if the budget is too small. With `any`, the first plan that fits will do.

/// Keeps the sizes that the problem's checkpoint fixes.
std::optional<SolverPlan> fastest_direct(const ProblemSize& problem, const Machine& machine, bool any = false);
std::optional<SolverPlan> fit_vendor(const ProblemSize& problem, const Machine& machine);
/// For `count` values at one end.
std::optional<SolverPlan> fit_iterative(const ProblemSize& problem, const Machine& machine, Index count);

}  // namespace eigenstream
