// The iterative method, with its memory and its time.
#pragma once

#include "solver/methods/methods.hpp"
#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// What an estimate assumes: no plan can know how fast an iteration will converge.
constexpr double expected_iterations = 10;

/// Collective. Empty if it gave up for the plan's fallback.
std::optional<SolverResult> solve_iterative(const SolverJob& job);

StageFootprint iterative_footprint(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind);
SolverPlan estimate_iterative(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);

}  // namespace eigenstream
