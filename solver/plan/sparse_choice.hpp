// Whether a sparse input stays sparse, and if not, why.
#pragma once

#include "solver/state/problem_size.hpp"

namespace eigenstream {

/// The sparse method's plan where that is asked for, or is the faster. Otherwise that of `dense`, which may throw, with
/// the reason if the input is sparse. For a pair, `matrix` stands for both inputs.
SolverPlan plan_sparse_or_dense(const MatrixInfo& matrix, const EigOptions& options, const ProblemSize& problem,
                                const Machine& machine, const std::function<SolverPlan()>& dense);

}  // namespace eigenstream
