// From the vectors that shift and invert gives to the user's own eigenpairs, judged against the user's own matrices.
#pragma once

#include "solver/modes/host_matrix.hpp"
#include "solver/overlap/scaling.hpp"
#include "solver/types.hpp"

namespace eigenstream {

struct TruePairs {
  AnyMatrix vectors;              ///< in the result's type and with its signs
  std::vector<double> values;     ///< ascending
  std::vector<double> rounding;   ///< how far rounding the entries of A moves each value
  std::vector<double> residuals;  ///< in the terms of the pass
  double orthogonality = 0;
  Pass pass;
};

struct PairSource {
  const HostMatrix& a;
  const HostMatrix& b;
  /// Of a pair, whose residuals are scaled as the dense methods' are. Null for a standard problem.
  const PencilDiagonals* diagonals = nullptr;
  double shift = 0;  ///< positive if A + shift·B is definite, and otherwise 0
  ScalarType type = ScalarType::float64;
};

/// In host memory. The vectors `z` are nearly B-orthogonal, and the most accurate come first. They become those of
/// the result, whose values are their Rayleigh quotients.
TruePairs true_pairs(const PairSource& source, AnyView z);

}  // namespace eigenstream
