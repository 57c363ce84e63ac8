// A factor is exact for a matrix that differs from A by the rounding of its entries, which is much beside the low modes
// of a slender structure or of one with stiff links. Steepest descent on a block, with the factor as its preconditioner
// and with products that lose nothing to cancellation, takes them to the modes of A itself.
#pragma once

#include "solver/modes/inverted_pencil.hpp"
#include "solver/modes/true_pairs.hpp"

namespace eigenstream {

/// On the worker that has the factor. `vectors` begin with those of `pairs`, and the others speed the descent up.
/// Returns whether they were changed, in which case the best come first.
bool refine_vectors(InvertedPencil& pencil, const TruePairs& pairs, AnyView vectors);

}  // namespace eigenstream
