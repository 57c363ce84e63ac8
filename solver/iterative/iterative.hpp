// The iterative method, with its memory and its time.
#pragma once

#include "solver/iterative/iteration.hpp"
#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// Collective, and empty if it gave up for the plan's fallback. It loads the input into tiles, unless it can multiply
/// by the data of a formed one.
std::optional<SolverResult> solve_iterative(const SolverJob& job);

KrylovSizes krylov_sizes(const Blocking& blocking);
inline Index widest_block(const Blocking& blocking) { return std::max(blocking.width, krylov_sizes(blocking).probes); }

/// The device memory of the iteration, beside the matrix's own.
Index iteration_bytes(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind);

StageFootprint iterative_footprint(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind);
SolverPlan estimate_iterative(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);

}  // namespace eigenstream
