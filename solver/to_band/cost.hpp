// The memory and the time of the reduction to a band.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

StageFootprint to_band_footprint(const ProblemSize& problem, const Blocking& blocking);

void estimate_to_band(CostModel& model, const StageFootprint& stage);

}  // namespace eigenstream
