// The sparse Cholesky factor P·F·Pᵀ = L·Lᴴ of a combination F of two matrices, by SuiteSparse's CHOLMOD.
#pragma once

#include "solver/modes/host_matrix.hpp"

namespace eigenstream {

class SparseCholesky {
 public:
  virtual ~SparseCholesky() = default;

  /// The most host memory that it will hold, and the work of a factorization.
  virtual Index bytes() const = 0;
  virtual double flops() const = 0;

  /// F = of_a·A + of_b·B. Returns whether that is positive definite.
  virtual bool factor(double of_a, double of_b) = 0;

  /// x ← L⁻¹·P·x, or its adjoint Pᵀ·L⁻ᴴ·x, in host memory.
  virtual void solve(Op op, AnyView x) = 0;
};

/// Whether this build has CHOLMOD.
bool has_sparse_cholesky();

/// Finds the ordering and the factor's size, in memory that grows like the matrices. They outlive the result.
std::unique_ptr<SparseCholesky> analyse_cholesky(const HostMatrix& a, const HostMatrix& b);

}  // namespace eigenstream
