// Standard normal numbers that depend on a seed and a position alone, so any block is the same whoever computes it.
#pragma once

#include <cstdint>

#include "ooc/core/view.hpp"

namespace eigenstream {

/// Fills `block` with the entries from (row, col) on of an endless matrix of independent normal numbers with
/// E|x|² = 1. They have 24 significant bits, so single and double precision see the same matrix.
void fill_gaussian(AnyView block, Index row, Index col, std::uint64_t seed);

}  // namespace eigenstream
