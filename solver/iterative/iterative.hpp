// The iterative method, with its memory and its time.
#pragma once

#include "solver/iterative/iteration.hpp"
#include "solver/state/cost_model.hpp"

namespace eigenstream {

class Preparation;

/// A matrix that is known only by its products, which are those of the matrix times the fingerprint's scale.
struct WholeMatrix {
  WholeProduct multiply;
  const Fingerprint& fingerprint;       ///< without probes, unless it is a pencil's
  std::function<void()> release;        ///< called after the last product; may be empty
  const Preparation* pencil = nullptr;  ///< of which the matrix is the standard form
};

// Both are collective, and empty if they gave up for the plan's fallback. The second loads the input into tiles,
// unless it can multiply by the data of a formed one.
std::optional<SolverResult> solve_by_products(const SolverJob& job, Solve& solve, const WholeMatrix& matrix);
std::optional<SolverResult> solve_iterative(const SolverJob& job);

KrylovSizes krylov_sizes(const Blocking& blocking);

/// The device memory of solve_by_products, beside the matrix's own.
Index iteration_bytes(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind);

StageFootprint iterative_footprint(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind);
SolverPlan estimate_iterative(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);

}  // namespace eigenstream
