// Runs the method that a plan names.
#pragma once

#include "solver/methods/methods.hpp"

namespace eigenstream {

/// Collective. By the plan's method, and by its fallback if that gives up.
SolverResult run_plan(const SolverJob& job);

}  // namespace eigenstream
