// Solves a pencil, or a badly scaled matrix, in as many passes as its small values need. Most pencils need one.
#pragma once

#include "solver/passes/series.hpp"

namespace eigenstream {

/// Collective. For a standard problem whose values are known: whether passes would give the wanted ones far better.
bool needs_passes(const SolverJob& job, const SolverResult& plain);

/// Whether the checkpoint is one of passes.
bool resumes_passes(const Series& series);

/// Collective. `norm` is a standard problem's ‖A‖₂, unless the checkpoint has it.
SolverResult solve_in_passes(Series& series, double norm = 0);

}  // namespace eigenstream
