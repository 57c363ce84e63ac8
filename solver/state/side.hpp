// Which vectors are meant. An SVD is worked out for a matrix with no more columns than rows, or else for its adjoint.
#pragma once

#include <cstdint>

namespace eigenstream {

enum class Side : std::uint8_t { symmetric, right, left };

}  // namespace eigenstream
