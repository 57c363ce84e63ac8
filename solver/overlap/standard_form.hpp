// Reduces A·z = λ·B·z to C·y = λ·y, with C = L⁻¹·A·L⁻ᴴ and y = Lᴴ·z.
#pragma once

#include "solver/overlap/factor.hpp"

namespace eigenstream {

/// Collective. Turns `matrix` from A into C, from the checkpoint if that is in this stage, and A's fingerprint into
/// the generalized problem's.
void reduce_to_standard_form(Solve& solve, const OverlapFactor& factor, TiledMatrix& matrix, Fingerprint& fingerprint);

}  // namespace eigenstream
