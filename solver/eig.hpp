// The symmetric and Hermitian eigensolver.
#pragma once

#include "solver/plan/plan.hpp"

namespace eigenstream {

class Projection;

/// Collective, with the same plan on every worker; each gets the same result and writes its own slabs of vectors.
/// A failed check is reported in the result, not thrown. Options with projected columns need `projection`, and
/// `open_vectors` then opens that.
SolverResult solve_eig(Context& context, const Source& input, const OpenVectors& open_vectors,
                       const EigOptions& options, const SolverPlan& plan, Checkpoints* checkpoints = nullptr,
                       Overlap* overlap = nullptr, Projection* projection = nullptr);

}  // namespace eigenstream
