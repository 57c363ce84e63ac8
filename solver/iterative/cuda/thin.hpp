// The GPU's side of solver/iterative/thin.hpp, for blocks of at most widest_thin_block columns.
#pragma once

#include "ooc/device/device.hpp"

namespace eigenstream::cuda {

constexpr Index widest_thin_block = 8;
constexpr Index widest_thin_basis = 128;

/// A sum for each entry of each thread block's tile.
constexpr Index thin_sums = 512 * 32;

void multiply_across(Queue& queue, AnyConstView x, AnyConstView y, AnyView products, std::span<std::byte> sums);
void combine_columns(Queue& queue, double alpha, AnyConstView x, AnyConstView weights, bool added, AnyView y);
void divide_columns(Queue& queue, AnyConstView lower, AnyView x);
void draw_columns(Queue& queue, AnyView x, std::uint64_t seed, Index row, Index col);

}  // namespace eigenstream::cuda
