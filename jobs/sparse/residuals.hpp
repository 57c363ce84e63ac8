// The residuals of stored solutions of sparse systems, for the verify command.
#pragma once

#include "batch/sparse/analysis.hpp"
#include "jobs/batch/audit.hpp"

namespace eigenstream::sparse {

/// As ItemAudit's, for a system's values, right-hand sides and solutions: maxᵢ |rᵢ| / (Σⱼ|aᵢⱼ|·‖x‖∞ + |bᵢ|).
ItemErrors measure_system(const SparsePattern& pattern, ScalarType type, std::span<const AnyConstView> operands);

/// Collective. Every column's ‖b − A·x‖₂ / ‖b‖₂ must meet the report's bound.
Verdict audit_cg(const Audit& audit, const Source& matrix, const Source& rhs, const Source& x);

}  // namespace eigenstream::sparse
