// Loads an input into tiles, scales it, and takes what the result check will need from it.
#pragma once

#include "solver/check/check.hpp"
#include "solver/state/solve.hpp"

namespace eigenstream {

struct LoadBuffers {
  LoadBuffers(Layout& layout, const ProblemSize& problem)
      : probes{layout.take(problem.n, 2 * probe_count, problem.type),
               layout.take(problem.long_side, 2 * probe_count, problem.type)} {}
  BySide<AnyView> probes;
};

/// The least workspace that load_matrix() needs.
Index load_bytes(const ProblemSize& problem, Index tile);

/// Collective. Fills `matrix`, whose tiles must be fresh, with the input, or for the SVD of a wide one with its
/// adjoint. Throws a usage error for input that is not finite, or for an eigenproblem not Hermitian. With `probing`,
/// takes the probes of the sides that the problem keeps. A FormedMatrix is formed on the device, and its probes
/// come from its data.
Fingerprint load_matrix(Context& context, const Source& input, const ProblemSize& problem, Triangle triangle,
                        bool probing, TiledMatrix& matrix);

/// Has every later checkpoint hold the fingerprint, and first reads it back if the load is behind the run.
void keep_fingerprint(Solve& solve, Fingerprint& fingerprint);

}  // namespace eigenstream
