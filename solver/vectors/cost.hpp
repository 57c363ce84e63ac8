// The memory and the time of making, checking and writing the vectors.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// Nothing for values alone.
StageFootprint vectors_footprint(const ProblemSize& problem, const Blocking& blocking);

/// `writing` includes the check and the way to the sinks.
void estimate_vectors(CostModel& model, const StageFootprint& stage, bool writing);

}  // namespace eigenstream
