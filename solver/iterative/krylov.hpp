// Block Lanczos, or for an SVD block Golub–Kahan, with full reorthogonalization and thick restarts. The basis V is
// kept with its image Z = A·V, or for an SVD with an orthonormal U that spans A·V, and Z = Aᴴ·U. Either way the
// projected matrix is Zᴴ·V = P·Θ·Qᴴ, and the residuals Z·P − V·Q·Θ of a window of Ritz vectors are the next block.
// The window moves on as they converge. With a filter, it spans a polynomial of A times those Ritz vectors instead
// (Zhou and Saad's Chebyshev–Davidson method). Each worker keeps its own rows of every vector.
#pragma once

#include "solver/iterative/filter.hpp"
#include "solver/iterative/operator.hpp"
#include "solver/iterative/search.hpp"

namespace eigenstream {

struct KrylovSizes {
  Index width = 0;    ///< of a block
  Index basis = 0;    ///< at least `tracked` and a block, or all the vectors that there are
  Index tracked = 0;  ///< the best Ritz vectors, over which the window moves: the wanted ones, and at most a block more
  Index probes = 0;   ///< of the search
};

struct KrylovBuffers {
  /// `rows` are this worker's.
  KrylovBuffers(Layout& layout, const ProblemSize& problem, const BySide<Index>& rows, const KrylovSizes& sizes);

  BySide<AnyView> basis;  ///< V and U
  AnyView z;
  AnyView block;  ///< the window's residuals
  AnyView spare;
  AnyView coefficients;
  AnyView q;  ///< Q's columns for the best values first
  AnyView p;  ///< q itself for an eigenproblem
  AnyView values;
  SearchBuffers search;
  AnyView searched_image;  ///< an SVD's A·x
};

class Krylov;

/// The `count` first values of the operator if `first`, and otherwise the last. Eigenvalues ascend, and singular values
/// descend.
struct Sought {
  Index count = 0;
  bool first = true;
  /// What the residual of a value is relative to. By default, the norm.
  std::function<double(const Krylov&, double value)> unit;
  RoughProducts* rough = nullptr;  ///< of the same operator, if it is to be filtered
  Index degree = 0;
};

/// Every call that is not const is collective.
class Krylov {
 public:
  Krylov(Context& context, const ProblemSize& problem, Operator& matrix, const KrylovSizes& sizes, Sought sought);

  /// Has the first step begin with `tracked` vectors, of which `replace` may overwrite any part of each block.
  void start_from(std::function<void(Range cols, AnyView block)> replace) { replace_start_ = std::move(replace); }

  /// One more block, or at first as many as hold the tracked vectors.
  void step(double share);

  /// After a step: finds residuals, and moves the window past those within the target. Returns whether all are.
  bool settle(double target);

  /// Whether the basis spans everything.
  bool exhausted() const { return size_ == problem_.n; }

  /// Calls `work` with blocks of the tracked Ritz vectors, which are numbered in the order of their values.
  void for_each_tracked(const std::function<void(Range cols, AnyView block)>& work);

  /// Whether a value is missing that lies more than `slack` units beyond the last wanted one. If that is not ruled out,
  /// the next step goes where the search points.
  Beyond search(double slack, Index most_steps);

  /// Ends the iteration. This worker's rows of the wanted vectors, in the order of values().
  BySide<AnyView> finish();

  /// After finish(). Multiplies the matrix once more for the residuals, and returns max|ZᴴZ − I|.
  double check();

  /// The wanted values in their order, and their residuals in their units.
  std::vector<double> values() const { return in_order(ritz_); }
  std::vector<double> residuals() const;

  /// All the Ritz values, the best first.
  std::span<const double> ritz_values() const { return ritz_; }
  double norm() const { return norm_; }  ///< the largest of them in magnitude so far
  ScalarType type() const { return problem_.type; }
  Index passes() const { return passes_; }
  Range rows() const { return matrix_.rows(Side::right); }
  const KrylovSizes& sizes() const { return sizes_; }
  const Sought& sought() const { return sought_; }

 private:
  std::vector<double> in_order(std::span<const double> best_first) const;
  double unit(double value) const { return sought_.unit ? sought_.unit(*this, value) : norm_; }
  double relative_residual(Index j) const { return residuals_[j] == 0 ? 0 : residuals_[j] / unit(ritz_[j]); }
  void multiply(Op op, AnyView x, AnyView y, double share);
  bool filter_window();
  void append_block(Index width, double share);
  void orthonormalize(Side side, Range fresh);
  void project();
  void decompose(AnyMatrix& p);
  void form_vectors(Range which, AnyView vectors) const;
  void measure_window();
  Index restart_size() const {
    return std::max(sizes_.tracked, (sizes_.basis + sizes_.tracked - 2 * sizes_.width) / 2);
  }
  void compress(Index kept);
  void reverse_q(Index count);

  struct Deflation {
    Index count = 0;
    double limit = 0;  ///< for what is left
    double gap = 0;    ///< from there to the next Ritz value
  };
  Deflation deflation(double slack) const;
  void restart_in_place();
  AnyView vectors_to_deflate(Index count, ScalarType type);

  Context& context_;
  const ProblemSize& problem_;
  Operator& matrix_;
  KrylovSizes sizes_;
  Sought sought_;
  Allocated<KrylovBuffers> buffers_;
  std::function<void(Range, AnyView)> replace_start_;
  AnyMatrix projected_;            ///< Zᴴ·V; of an eigenproblem, the lower triangle
  AnyMatrix q_;                    ///< as on the device
  std::vector<double> ritz_;       ///< the best first
  std::vector<double> residuals_;  ///< of the tracked vectors, when the window last held them
  Range window_;
  Index size_ = 0;
  Index projected_size_ = 0;
  Index settled_ = 0;      ///< the best vectors that had converged when they were last seen
  Index plain_steps_ = 0;  ///< that are to come before the next filtered one
  Index random_columns_ = 0;
  Index passes_ = 0;
  double norm_ = 0;
  double farthest_ = 0;  ///< of all the Ritz values so far, from the wanted end
};

/// The device memory that the projected problem takes beside the buffers.
Index projection_bytes(const ProblemSize& problem, DeviceKind kind, Index basis);

}  // namespace eigenstream
