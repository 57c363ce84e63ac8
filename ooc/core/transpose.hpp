// Transposition in host memory, at about the speed of a copy.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream {

/// to ← fromᵀ. The two have one type, and do not overlap.
void copy_transposed(AnyConstView from, AnyView to);

/// to ← fromᴴ, likewise.
void copy_adjoint(AnyConstView from, AnyView to);

}  // namespace eigenstream
