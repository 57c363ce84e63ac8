// Stage 1: reduces the dense matrix to a band.
#pragma once

#include "solver/state/reduction.hpp"

namespace eigenstream {

/// Collective. Frees the matrix as it goes, and goes on from wherever the checkpoint is.
Reduced reduce_to_band(Solve& solve, TiledMatrix matrix);

}  // namespace eigenstream
