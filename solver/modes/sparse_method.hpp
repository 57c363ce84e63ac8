// The sparse method: a few extreme pairs of a matrix or a pencil that is never made dense.
#pragma once

#include "solver/methods/methods.hpp"

namespace eigenstream {

/// Collective. Empty if it gave up for the plan's fallback.
std::optional<SolverResult> solve_sparse_modes(const SolverJob& job);

}  // namespace eigenstream
