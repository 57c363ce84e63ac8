// The entries of ZᴴZ − I, which are too many to bring to the host.
#pragma once

#include "ooc/algebra/algebra.hpp"

namespace eigenstream {

/// Raises `worst` to the largest entry of a block of ZᴴZ − I. `gram` is that block of ZᴴZ, whose first row is `offset`
/// below its first column, and is overwritten.
void note_gram_block(Context& context, double& worst, AnyView gram, Index offset);

}  // namespace eigenstream
