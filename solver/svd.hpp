// The thin singular value decomposition A = U·Σ·Vᴴ of a matrix of any shape: its options, plan and entry point.
#pragma once

#include "solver/types.hpp"

namespace eigenstream {

struct SvdOptions {
  ScalarType type = ScalarType::float64;  ///< the working type; complex if the input is
  bool left = true;                       ///< U is wanted
  bool right = true;
  std::optional<Index> largest;  ///< all min(rows, cols) of them if empty
  Method method = Method::automatic;
  Verify verify = Verify::probe;
  std::optional<Blocking> blocking;  ///< overrides the planner, for tests and tuning
  ResumePoint resume;
  IterationLimits limits;
};

/// For k triplets. Each may be null if its vectors are not wanted.
struct SvdSinks {
  Sink* u = nullptr;              ///< rows × k
  Sink* vh_transposed = nullptr;  ///< cols × k: the conjugate of V, which is Vᴴ stored row by row
};

/// Pure. Throws a usage error for a count out of range, or a budget too small.
SolverPlan plan_svd(const MatrixInfo& matrix, const SvdOptions& options, const Machine& machine);

/// Collective, with the same plan on every worker; each gets the same result and writes its own blocks of the vectors.
/// The largest entry of each column of U, or of V if U is not wanted, is real and positive. A failed check is reported
/// in the result, not thrown.
SolverResult solve_svd(Context& context, const Source& input, const SvdSinks& sinks, const SvdOptions& options,
                       const SolverPlan& plan, Checkpoints* checkpoints = nullptr);

}  // namespace eigenstream
