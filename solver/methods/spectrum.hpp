// From all the values of the scaled matrix to the result that the caller asked for, whatever the method.
#pragma once

#include "solver/check/check.hpp"
#include "solver/types.hpp"

namespace eigenstream {

/// The subset's indices; for an interval, all of them. Throws a usage error for a subset that is out of range.
Range requested_indices(Index n, const Subset& subset);

/// Selects and unscales the values, and checks the whole spectrum unless the check is off. Singular values descend, so
/// their subset is one of indices.
SolverResult select_values(std::span<const double> spectrum, const Invariants& invariants, const ProblemSize& problem,
                           const Subset& subset, Verify verify);

/// A value as the caller will see it.
inline double rounded_to(ScalarType type, double value) { return is_single(type) ? static_cast<float>(value) : value; }

/// Fills in the result's errors. A value is within its residual of an exact one, and rounding stands in where the
/// residual is smaller or was not measured. With an overlap matrix, an error in A counts ‖B⁻¹‖₂ times.
void estimate_errors(SolverResult& result, const ProblemSize& problem);

/// Throws a usage error if a value of this size has no place in the working precision.
void require_representable(double norm, ScalarType type);

}  // namespace eigenstream
