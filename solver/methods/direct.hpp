// The direct method's first four stages, for an eigenproblem or an SVD.
#pragma once

#include "solver/state/solve.hpp"
#include "solver/vectors/slabs.hpp"

namespace eigenstream {

/// Collective. Consumes `matrix`, and goes on from wherever the checkpoint is.
void factorize(Checkpointer& steps, TiledMatrix matrix, Factorization& factors);

}  // namespace eigenstream
