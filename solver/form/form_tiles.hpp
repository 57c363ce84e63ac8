// The tile producer for a formed matrix, and its check against the data.
#pragma once

#include "solver/check/check.hpp"
#include "solver/form/held_data.hpp"
#include "solver/state/tiled_matrix.hpp"

namespace eigenstream {

/// Collective. Fills `matrix`, whose tiles must be fresh, with the scaled matrix, and calls `finished` for each block.
/// The data are read once, and the tiles are swept once for each portion of the data that the device holds. `input` is
/// as for HeldData.
Invariants form_tiles(Context& context, const Source& input, ScalarType type, TiledMatrix& matrix,
                      const BlockWork& finished);

/// Collective. Replaces the fingerprint's A·X, which came from the formed entries, with the one that the data give.
/// Throws an error with the code `check` if the two differ beyond the bound.
void take_probes_from_data(Context& context, const Source& input, Fingerprint& fingerprint);

}  // namespace eigenstream
