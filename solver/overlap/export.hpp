// Hands the Cholesky factor of an overlap matrix to a caller who wants it for itself.
#pragma once

#include "solver/state/solve.hpp"

namespace eigenstream {

/// Collective. Writes the L of B = L·Lᴴ in blocks, whose entries above the diagonal have no meaning. It is the factor
/// that a solve has left in `overlap`, or else a new one. B is not read once the first block is written. Throws
/// NotDefinite.
void write_overlap_factor(const SolveSetup& setup, const Overlap& overlap, Triangle triangle, Sink& lower);

}  // namespace eigenstream
