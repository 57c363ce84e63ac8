// The memory and the time of an overlap matrix's factorization, and of the reduction to a standard problem.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// Nothing without an overlap matrix.
StageFootprint overlap_footprint(const ProblemSize& problem, const Blocking& blocking);

void estimate_overlap_factor(CostModel& model);
void estimate_standard_form(CostModel& model);

}  // namespace eigenstream
