// Stage 2: narrows a wide band by blocked bulge chasing (Bischof, Lang and Sun's successive band reduction).
// A step factors a panel, and applies it from the left to the bulge beside it, from both sides to the diagonal block,
// and from the right to the block below. Step l of sweep i runs in wave 2i + l, and a wave is one batch of each.
#pragma once

#include "solver/chase/band_chase.hpp"

namespace eigenstream {

constexpr Index narrowing_pace = 2;

/// Collective. Leaves alone a band that is narrow already.
Reduced narrow_band(Solve& solve, Band wide);

Index narrowing_bytes(const ProblemSize& problem, const Blocking& blocking);

}  // namespace eigenstream
