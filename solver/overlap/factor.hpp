// The Cholesky factor of an overlap matrix, B = L·Lᴴ, made and applied as its blocks of columns stream past.
#pragma once

#include "ooc/core/error.hpp"
#include "solver/check/check.hpp"
#include "solver/state/panel_grid.hpp"
#include "solver/state/solve.hpp"

namespace eigenstream {

/// The usage error for a matrix that has no Cholesky factor in the working precision. All workers throw it together.
struct NotDefinite : Error {
  NotDefinite(const std::string& cause, const std::string& fix) : Error(ExitCode::usage, cause, fix) {}
};

/// The caller's own B, as it was loaded for the check of the vectors' orthogonality.
struct Metric {
  TiledMatrix matrix;
  Index tile = 0;
  double scale = 1;
};

struct OverlapFactor {
  ScalarType type = ScalarType::float64;
  Index width = 0;       ///< of a block
  ColumnBlocks columns;  ///< of L; what is above the diagonal has no meaning
  double scale = 1;      ///< B was multiplied by it first, and the rest is of that matrix
  double norm = 0;       ///< an estimate from below, as is the next
  double condition = 0;
  AnyMatrix probes;  ///< [X, B·X]
  std::optional<Metric> metric;
  std::vector<double> diagonal;  ///< of the caller's B, so that a later solve need not read it

  /// Collective: x ← op(L)⁻¹·x, where each worker has its own x, which may be empty.
  void solve(Context& context, Op op, AnyView x, AnyView mailboxes, double share = 0) const;

  /// The same for a thin x that every worker has. It travels from block to block, and L stays where it is.
  void solve_shared(Context& context, Op op, AnyView x) const;
};

/// The device memory of the factorization and of the reduction to a standard problem.
struct OverlapBuffers {
  OverlapBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  /// Collective: estimates from below the 2-norm of the Hermitian operator that `apply` is, by the power method.
  double estimate_norm(Context& context, const std::function<void(AnyView x, AnyView y)>& apply) const;

  MetRows panel;
  MetRows factor;
  MetRows halfway;
  AnyView next_factor;  ///< in shares
  AnyView diagonals;    ///< two blocks side by side
  AnyView probes;
  AnyView gram;
  ColumnSquares squares;
};

/// Collective. The overlap's factor: the one that it has kept, the checkpoint's, or a new one. Has every later
/// checkpoint hold it. Throws NotDefinite.
std::shared_ptr<OverlapFactor> factor_overlap(Solve& solve, Overlap& overlap, Triangle triangle);

}  // namespace eigenstream
