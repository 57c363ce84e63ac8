// The memory and the time of the narrowing and of the last chase. One that does not run costs nothing.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

StageFootprint narrowing_footprint(const ProblemSize& problem, const Blocking& blocking);
StageFootprint chase_footprint(const ProblemSize& problem, const Blocking& blocking);

/// Has the workers share each stage's sweeps where that is faster.
Blocking with_convoys(const ProblemSize& problem, Blocking blocking, const Machine& machine);

void estimate_narrowing(CostModel& model, const StageFootprint& stage);
void estimate_chase(CostModel& model, const StageFootprint& stage);

}  // namespace eigenstream
