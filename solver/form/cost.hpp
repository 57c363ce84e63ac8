// The memory and the time of forming a matrix, and of multiplying by its data.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// The least workspace in which a matrix is formed and checked, beside the loader's own. None for a stored one.
Index least_forming_bytes(const ProblemSize& problem, Index tile);

/// The most that those could use.
Index most_forming_bytes(const ProblemSize& problem, DeviceKind kind);

/// Adds the stage that fills the tiles, from a stored matrix or from data.
void estimate_load(CostModel& model, StageFootprint stage);

/// Of the products that form the matrix, with the reading and the check.
StageEstimate forming_stage(const CostModel& model);

/// The least in which the data multiply a block of that width.
Index least_product_bytes(const ProblemSize& problem, Index width);

/// Of so many products with the plan's block, beside the iteration's own `workspace`.
StageEstimate estimate_data_products(CostModel& model, Index workspace, double passes);

}  // namespace eigenstream
