// The memory and the time of the direct method, added up from its stages'.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// A stage that does not run, or that the checkpoint has behind it, needs nothing.
struct DirectFootprint {
  StageFootprint overlap;
  StageFootprint dense_to_band;  ///< and loading
  StageFootprint narrow_band;
  StageFootprint tridiagonal;
  StageFootprint tree;
  StageFootprint slabs;
};

DirectFootprint direct_footprint(const ProblemSize& problem, const Blocking& blocking);

/// Of an SVD whose blocking has a panel, with the tall QR around it.
SolverPlan estimate_direct(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);

}  // namespace eigenstream
