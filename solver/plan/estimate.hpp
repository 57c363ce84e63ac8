// The time, traffic and memory of each method with given block sizes. They pick the band and the method, and are the
// dry run.
#pragma once

#include "solver/plan/footprint.hpp"

namespace eigenstream {

/// What an estimate assumes: no plan can know how fast an iteration will converge.
constexpr double expected_iterations = 10;

SolverPlan estimate_direct(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);
/// The same with the traffic corrected by a rehearsal, which is too slow for choosing among many plans.
SolverPlan refine_direct(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);
SolverPlan estimate_tall(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);
SolverPlan estimate_iterative(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);
SolverPlan estimate_vendor(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);

/// Throws a usage error if the budgets, or the 32-bit sizes of ScaLAPACK, are too small.
SolverPlan plan_scalapack_method(const ProblemSize& problem, const Machine& machine);

}  // namespace eigenstream
