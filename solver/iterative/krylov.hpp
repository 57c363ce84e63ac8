// Block Lanczos, or for an SVD block Golub–Kahan, with full reorthogonalization and thick restarts. The basis V is
// kept with its image Z = A·V, or for an SVD with an orthonormal U that spans A·V, and Z = Aᴴ·U. Either way the
// projected matrix is Zᴴ·V = P·Θ·Qᴴ, and the residuals Z·P − V·Q·Θ of the best Ritz vectors are the next block.
// Worker 0 keeps the basis, and all workers multiply.
#pragma once

#include "solver/iterative/search.hpp"
#include "solver/panel/panel.hpp"
#include "solver/state/solve.hpp"

namespace eigenstream {

struct KrylovBuffers {
  KrylovBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  BySide<AnyView> basis;  ///< V and U
  AnyView z;
  AnyView block;
  AnyView coefficients;
  AnyView q;  ///< the projected matrix first
  AnyView p;  ///< q itself for an eigenproblem
  AnyView qh;
  AnyView values;
  QrBuffers qr;  ///< its V is spare between factorizations
  ColumnSquares squares;
  SearchBuffers search;
  AnyView searched_image;  ///< an SVD's A·x
  AnyView searched_parts;  ///< of x along the Ritz vectors
};

class Krylov {
 public:
  /// Seeks the `count` first values of the scaled matrix if `first`, and otherwise the last. Eigenvalues ascend, and
  /// singular values descend. `frobenius` is the matrix's norm.
  Krylov(const SolveSetup& solve, const TiledMatrix& matrix, Index count, bool first, double frobenius);

  /// Where worker 0 may replace some of the random start before the first step.
  AnyView start() const { return buffers_.basis.right.col_range({0, width_}); }

  /// Collective: one more block, which updates the fields below.
  void step(double share);

  /// Whether the basis spans everything.
  bool exhausted() const { return size_ == solve_.problem.n; }

  /// On worker 0: a block of the best Ritz vectors, which is good until the next step.
  AnyView best_vectors() const;

  /// Collective. Whether a value is missing that lies more than `slack` times the norm beyond the last wanted one. If
  /// that is not ruled out, the next step goes where the search points.
  Beyond search(double slack, Index most_steps);

  /// Collective. Ends the iteration: every worker gets the wanted vectors.
  BySide<AnyView> finish();

  /// Collective, after finish(). Multiplies the matrix once more for the residuals, and returns max|ZᴴZ − I|.
  double check();

  std::vector<double> values;
  std::vector<double> residuals;  ///< relative to `norm`
  double norm = 0;                ///< the largest Ritz value in magnitude so far
  Index passes = 0;
  double lowest = 0;  ///< the smallest Ritz value

 private:
  Range best(Index count) const { return first_ ? Range{0, count} : Range{size_ - count, size_}; }
  void multiply(Op op, AnyView x, AnyView y, double share);
  void orthonormalize(Side side, Range fresh);
  void project();
  void compress(Range kept);
  std::pair<Index, double> deflation(double slack) const;
  void set_residuals(std::vector<double> absolute);

  const SolveSetup& solve_;
  Context& context_;
  const TiledMatrix& matrix_;
  Allocated<KrylovBuffers> buffers_;
  Index width_;
  Index count_;
  bool first_;
  double noise_;
  std::vector<double> best_values_;     ///< of a block, the best first
  std::vector<double> best_residuals_;  ///< absolute
  Index size_ = 0;
  Index noise_columns_ = 0;
};

}  // namespace eigenstream
