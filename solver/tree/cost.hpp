// The time of divide and conquer, and of making vectors from its tree.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

void estimate_tree(CostModel& model);

/// In slabs of `slab` columns.
void estimate_tree_vectors(CostModel& model, double slab);

}  // namespace eigenstream
