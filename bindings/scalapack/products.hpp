// The problems A·B·z = λ·z and B·A·z = λ·z, of ibtype 2 and 3. With B = L·Lᴴ, the real ScaLAPACK takes both to the
// standard problem of Lᴴ·A·L and back.
#pragma once

#include "bindings/scalapack/request.hpp"

namespace eigenstream::library {

/// Collective. Leaves the factor in b and the standard problem in a. Returns 0, or the order of the first leading minor
/// of b that is not positive definite.
int reduce_product(const Request& request);

/// Collective. Turns the first `count` columns of z into the product's eigenvectors.
void restore_product_vectors(const Request& request, int count);

}  // namespace eigenstream::library
