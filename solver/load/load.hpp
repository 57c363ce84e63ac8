// Loads an input into tiles, scales it, and takes what the result check will need from it.
#pragma once

#include "solver/check/check.hpp"
#include "solver/eig.hpp"
#include "solver/state/tiled_matrix.hpp"

namespace eigenstream {

struct LoadBuffers {
  LoadBuffers(Layout& layout, const ProblemSize& problem)
      : probes{layout.take(problem.n, 2 * probe_count, problem.type),
               layout.take(problem.long_side, 2 * probe_count, problem.type)} {}
  BySide<AnyView> probes;
};

/// Collective. Fills `matrix`, whose tiles must be fresh, with the input, or for the SVD of a wide one with its
/// adjoint. Throws a usage error for input that is not finite, or for an eigenproblem not Hermitian. With `probing`,
/// takes the probes of the sides that the problem keeps.
Fingerprint load_matrix(Context& context, const Source& input, const ProblemSize& problem, Triangle triangle,
                        bool probing, TiledMatrix& matrix);

}  // namespace eigenstream
