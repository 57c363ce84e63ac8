// The thin singular value decomposition A = U·Σ·Vᴴ of a matrix of any shape.
#pragma once

#include "solver/plan/plan.hpp"

namespace eigenstream {

/// For k triplets. Each may be null if its vectors are not wanted.
struct SvdSinks {
  Sink* u = nullptr;              ///< rows × k
  Sink* vh_transposed = nullptr;  ///< cols × k: the conjugate of V, which is Vᴴ stored row by row
};

/// Collective, with the same plan on every worker; each gets the same result and writes its own blocks of the vectors.
/// The largest entry of each column of U, or of V if U is not wanted, is real and positive. A failed check is reported
/// in the result, not thrown.
SolverResult solve_svd(Context& context, const Source& input, const SvdSinks& sinks, const SvdOptions& options,
                       const SolverPlan& plan, Checkpoints* checkpoints = nullptr);

}  // namespace eigenstream
