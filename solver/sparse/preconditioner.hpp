// The preconditioners of conjugate gradients.
#pragma once

#include <memory>

#include "solver/sparse/vectors.hpp"

namespace eigenstream::sparse {

/// One that takes kernels of its own.
class Preconditioning {
 public:
  virtual ~Preconditioning() = default;

  /// Collective. z ← M⁻¹·r, with this worker's part of rᴴz added to `rho`. It may overwrite q.
  virtual void apply(const CgVectors& vectors, Gate gate, double* rho) const = 0;

  /// Of its tiles.
  virtual Index bytes() const { return 0; }
  virtual double shift() const { return 0; }
};

/// Collective. Works in the type of r, and fills the inverse diagonal. Null for none and for Jacobi,
/// which the iteration's own kernels apply.
std::unique_ptr<Preconditioning> make_preconditioner(StripMaker& maker, const TiledRows& matrix,
                                                     const CgVectors& vectors, const CgOptions& options);

/// Each strip is factored on its own, without the entries that couple it to others.
std::unique_ptr<Preconditioning> make_incomplete_cholesky(StripMaker& maker, ScalarType type);

}  // namespace eigenstream::sparse
