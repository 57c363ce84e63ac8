// What the two routes of the sparse method share.
#pragma once

#include "solver/iterative/iteration.hpp"
#include "solver/modes/hermitian_input.hpp"
#include "solver/modes/inverted_pencil.hpp"
#include "solver/modes/sizes.hpp"

namespace eigenstream {

/// Unless the tolerance is looser, a residual bounds its value's error by this share of the value's size.
constexpr double value_accuracy = 1e-8;

/// A value that is smaller than the last wanted one, as zero may be, counts as that.
inline double size_for_accuracy(double value, double last) { return std::max(std::fabs(value), std::fabs(last)); }

/// The shifts base + margin·growthᵏ of ±A + σ·B, of which the first that makes it definite is taken.
struct ShiftLadder {
  double base = 0;
  double margin = 0;
  double growth = 4;
};

/// One worker's. Every call that is not const is collective.
class SparseJob {
 public:
  /// Surveys the inputs.
  explicit SparseJob(const SolverJob& given);

  /// The first call analyses the pencil. Throws an Obstacle.
  InvertedPencil& pencil();

  /// For the device memory that is free now, less `reserved` bytes. Throws an Obstacle if there are none.
  KrylovSizes sizes(Route route, Index rows, Index reserved);

  /// Has the iteration start from the checkpoint, if this is the run's first and that was written on the same route.
  void resume(Krylov& krylov, Route route);

  /// For a matrix that is definite or nearly so.
  ShiftLadder shifts_from_zero() const;

  void log(const std::string& line) const;

  /// What a checkpoint holds beside the vectors.
  struct Stance {
    Index factored = 0;
    double shift = 0;
    double unit = 1;
  };

  const SolverJob& job;
  Solve solve;
  const HermitianInput a;
  const std::optional<HermitianInput> b;
  const Range wanted;
  const double sign;   ///< the wanted values are the smallest of sign·A
  const double ratio;  ///< see typical_ratio
  const Goal goal;
  Stance stance;
  Index iterations = 0;  ///< of all attempts so far
  Index passes = 0;

 private:
  std::optional<InvertedPencil> pencil_;
  std::optional<Route> saved_route_;
};

/// Empty if the iteration is too slow and a factor is within reach. `ladder` then says where to shift.
std::optional<SolverResult> solve_with_products(SparseJob& sparse, ShiftLadder& ladder);

/// Throws an Obstacle.
SolverResult solve_with_factor(SparseJob& sparse, ShiftLadder ladder);

}  // namespace eigenstream
