// Which passes a badly scaled pencil takes. docs/algorithms.md explains the method.
//
// Factoring B leaves every value an error of ε times the largest. Factoring A + σ·B and solving for μ = 1 / (λ + σ)
// leaves the values up to about 100·σ an error of ε·σ instead, however large the others are. The sorted ratios A(i,i) /
// B(i,i) say how large each value is, and so where the shifts belong.
#pragma once

#include "solver/overlap/scaling.hpp"

namespace eigenstream {

/// A shift of 0 stands for a pass that factors B.
class Shifts {
 public:
  explicit Shifts(const PencilDiagonals& diagonals);

  /// The pencil has no more values than this that are finite. 0 if no shift can serve it.
  Index finite_count() const { return std::ssize(sizes_); }

  /// Whether the largest value is more than `contrast` times the first wanted one.
  bool is_graded(Range wanted, double contrast) const;

  /// Whether A may be definite.
  bool has_positive_diagonal() const { return floor_ == 0; }

  double first(Range wanted) const { return covering(wanted, sizes_[wanted.begin]); }

  /// After a pass with `shift` has left the values `wanted`. `value` is the first of them, if that pass resolved it.
  double next(Range wanted, double shift, std::optional<double> value, bool overlap_is_definite) const;

  /// After A + shift·B has turned out not to be definite.
  double retry(Range wanted, double shift, bool overlap_is_definite) const {
    return next(wanted, shift, shift, overlap_is_definite);
  }

 private:
  double covering(Range wanted, double size) const;

  std::vector<double> sizes_;  ///< ascending
  double largest_ = 0;         ///< infinite if B has a zero on its diagonal
  double floor_ = 0;           ///< no smaller shift makes the diagonal safely positive
};

/// How many of the descending μ a pass keeps, given the largest of all. It ends at the widest gap near its reach, since
/// vectors of different passes are only as orthogonal as their values are apart.
Index values_within_reach(std::span<const double> reciprocals, double largest);

}  // namespace eigenstream
