// The traffic of loading a Hermitian matrix and reducing it to a band, from the engine's own planner with no data.
// Where a few large strips nearly fit, it depends on how they fall in the arena, and a formula is off by a tenth.
#pragma once

#include "solver/state/cost_model.hpp"

namespace eigenstream {

/// What a lone worker's strips move between the device and the tile store. Empty if there are too many to go through.
std::optional<Moved> rehearse_dense_to_band(const ProblemSize& problem, const Blocking& blocking, Index arena);

}  // namespace eigenstream
