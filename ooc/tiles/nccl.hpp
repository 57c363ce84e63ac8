// Whether NCCL can be used, and what it costs.
#pragma once

#include <string>

#include "ooc/core/units.hpp"

namespace eigenstream {

/// Kept out of each device's budget for NCCL's own buffers and for those in which matrices are packed.
constexpr Index nccl_bytes = gibibyte;

/// Loads the library. Empty if that worked.
std::string why_no_nccl();

}  // namespace eigenstream
