// Single-precision products on a card's half-precision matrix units.
#pragma once

#include "ooc/device/device.hpp"

namespace eigenstream::cuda {

/// Returns false, having done nothing, for a product in double precision, or one whose pieces within `scratch` would
/// have fewer than `least_flops` or be too thin to gain. Its errors are relative to the largest of its rank-one terms.
bool multiply_split(Queue& queue, const Product& product, std::span<std::byte> scratch, double least_flops = 4e9);

}  // namespace eigenstream::cuda
