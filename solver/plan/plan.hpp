// Checks what is asked, and chooses the method and its block sizes.
#pragma once

#include "solver/state/problem_size.hpp"

namespace eigenstream {

/// Pure. Throws a usage error for a matrix that is not square, a subset out of range, or a budget too small.
SolverPlan plan_eig(const MatrixInfo& matrix, const EigOptions& options, const Machine& machine);

/// Pure. Throws a usage error for a count out of range, or a budget too small.
SolverPlan plan_svd(const MatrixInfo& matrix, const SvdOptions& options, const Machine& machine);

/// The vendor's one call cannot be stopped. Calls `make`, and again with `method` set to direct if it chose that call
/// by itself and the run `may_stop` within the call's seconds.
SolverPlan stoppable_plan(Method& method, const std::function<bool(double seconds)>& may_stop,
                          const std::function<SolverPlan()>& make);

/// Both throw a usage error for a shape, a type or a subset that cannot be solved.
ProblemSize size_of_problem(const MatrixInfo& matrix, const EigOptions& options, int workers);
ProblemSize size_of_problem(const MatrixInfo& matrix, const SvdOptions& options, int workers);

/// Throws a usage error unless the overlap matrix has the size of the matrix, and suits the working type.
void require_overlap_for(const MatrixInfo& matrix, const MatrixInfo& overlap, ScalarType working_type);

}  // namespace eigenstream
