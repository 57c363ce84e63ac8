// The SVD of a tall matrix through a QR factorization by blocks of rows, with its memory and its time.
#pragma once

#include "solver/methods/methods.hpp"
#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// Collective.
SolverResult solve_tall(const SolverJob& job);

/// The SVD of the triangle, which runs beside the root's buffers.
ProblemSize triangle_problem(const ProblemSize& tall);

struct TallFootprint {
  StageFootprint qr;
  StageFootprint vectors;
};

TallFootprint tall_footprint(const ProblemSize& problem, Index panel);

/// `triangle` has the stages of the triangle's SVD.
SolverPlan estimate_tall(const ProblemSize& problem, const SolverPlan& triangle, const Machine& machine);

}  // namespace eigenstream
