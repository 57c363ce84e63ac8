// Canonical orthogonalization: the pencil on the directions in which B, scaled to a unit diagonal, is not nearly
// singular.
#pragma once

#include "solver/passes/series.hpp"

namespace eigenstream {

/// The orthonormal eigenvectors of D·B·D below the threshold, and the D that gives it a unit diagonal.
struct LeftOut {
  std::vector<double> scaling;
  AnyMatrix directions;
};

/// Collective. Throws a usage error for a B that is indefinite beyond the threshold.
LeftOut find_left_out(Series& series, const Source& overlap, double threshold);

/// Collective. Nothing if there is no direction to leave out.
std::optional<SolverResult> solve_above_threshold(Series& series);

}  // namespace eigenstream
