// The direct method's factorization, for an eigenproblem or an SVD.
#pragma once

#include "solver/vectors/slabs.hpp"

namespace eigenstream {

/// A = Q₁·Q₂·Q₃·Z·Λ·(...)ᴴ, where the tree stands for Z and Λ. An SVD has such a product on each side.
struct Factorization {
  /// slab ← its columns of Q₁·Q₂·Q₃·Z
  void make_vectors(const Slab& slab) const;

  Rotation banded;
  Rotation narrowed;
  Rotation chased;
  Tree tree;
};

/// Collective. Consumes `matrix`, and goes on from wherever the checkpoint is.
Factorization factorize(Solve& solve, TiledMatrix matrix);

}  // namespace eigenstream
