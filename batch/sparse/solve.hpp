// Solves many sparse systems of one pattern: on the device with shared pivots, and by KLU where those fail.
#pragma once

#include "batch/legs.hpp"
#include "batch/options.hpp"
#include "batch/sparse/analysis.hpp"
#include "batch/summary.hpp"

namespace eigenstream {

/// How a worker goes about its systems.
struct SparsePlan {
  bool on_device = false;  ///< if not, there is no schedule or no room for it, and KLU solves every system
  Index chunk = 0;         ///< systems in one launch
  Index teams = 0;         ///< those that are solved at once
  Index round = 0;         ///< systems between two looks at the results
  Index device_bytes = 0;  ///< with the schedule
};

/// Pure. `rhs` is the shape of this worker's share, and `free_bytes` what its device has to offer.
SparsePlan plan_sparse(const SparseAnalysis& analysis, batch::StackShape rhs, ScalarType type, bool mixed,
                       const Resources& worker, Index free_bytes);

/// Collective, like the jobs of batch/dense/batch.hpp. `values` is count × value_count() × 1, or the columns of a
/// source; `rhs` and x are count × order() × k. An operand in device memory has the working type, and its items are
/// dense and in row-major order. Of the options, `type` and `mixed` apply: every system's residual is always checked.
/// The summary's `redone` counts the systems that went to KLU, and its `residual` is never below ‖A·x − b‖∞ /
/// (‖A‖∞·‖x‖∞ + ‖b‖∞).
batch::Summary solve_sparse(Context& context, const SparseAnalysis& analysis, const batch::Input& values,
                            const batch::Input& rhs, const batch::SolveOutputs& outputs,
                            const batch::Options& options = {}, batch::Legs* legs = nullptr);

/// Throws the usage error that solve_sparse would for right-hand sides of this shape.
void check_right_sides(batch::StackShape rhs, Index order, Index count);

}  // namespace eigenstream
