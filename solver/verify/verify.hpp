// The full check of a finished result against its input: every residual and every inner product, in double precision
// and out of core.
#pragma once

#include <span>

#include "solver/types.hpp"

namespace eigenstream {

struct Claim {
  const Source& matrix;
  Triangle triangle = Triangle::both;
  std::span<const double> values;
  const Source* vectors = nullptr;        ///< one for each value; without them, all n values are needed
  ScalarType type = ScalarType::float64;  ///< the precision that the result was computed in, which sets the bound
  double norm = 0;                  ///< ‖A‖₂; without an overlap matrix, the largest value stands in if that is larger
  double tolerance = 0;             ///< of an iteration; it replaces a smaller bound
  const Source* overlap = nullptr;  ///< needs the vectors
  std::vector<Pass> passes;         ///< as the solve gave them
  std::optional<double> overlap_threshold;  ///< if it left any direction out
  /// `smallest` or `largest` has a standard problem searched for a value that is missing.
  Subset::Kind end = Subset::Kind::all;
};

struct SvdClaim {
  const Source& matrix;
  std::span<const double> values;  ///< the largest ones
  const Source* u = nullptr;       ///< without both, all the values are needed
  const Source* vh = nullptr;
  ScalarType type = ScalarType::float64;
  double tolerance = 0;
  bool searched = false;  ///< for a value that is missing
};

/// What a solve has just claimed. Its method has seen to it that no value is missing.
Claim claim_of(const Source& matrix, const Source* overlap, const EigOptions& options, const SolverResult& result,
               const Source* vectors);

// Both are collective: the workers share out the vectors. The matrix is read once for each slab of them that fits a
// device.
CheckResult verify_eig(Context& context, const Claim& claim);
CheckResult verify_svd(Context& context, const SvdClaim& claim);

}  // namespace eigenstream
