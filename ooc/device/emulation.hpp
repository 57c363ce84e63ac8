// Which products go through cuBLAS's fixed-point emulation of double precision, and in what pieces. Pure arithmetic.
#pragma once

#include <vector>

#include "ooc/device/device.hpp"

namespace eigenstream {

/// The part of a device budget that the emulation gets; 0 unless it is asked for on a GPU.
Index emulation_workspace_bytes(const Resources& resources);

/// The most that cuBLAS may need for one product, by the bound in its manual.
Index emulation_bytes_needed(Index rows, Index cols, Index inner, ScalarType type);

/// Products that, run in order, do the work of `product`. Each fits the workspace, since cuBLAS would otherwise
/// allocate outside the budget, and has a size that it gets right. Empty for a product that is to run natively.
std::vector<Product> emulated_pieces(const Product& product, Index workspace_bytes);

/// cuBLAS chooses the precision from the data, and runs natively a product that would need more bits than these.
constexpr int most_emulated_bits = 79;

}  // namespace eigenstream
