// The kernels with a SIMD lane for each item. Each width of vector is compiled in a file of its own, for its own
// instruction set.
#pragma once

#include <span>

#include "batch/dense/core/chunk.hpp"

namespace eigenstream::batch {

#ifdef __x86_64__
constexpr int usual_vector_bytes = 32;  ///< AVX2
#else
constexpr int usual_vector_bytes = 16;
#endif
constexpr int wide_vector_bytes = 64;  ///< AVX-512, for the real types

/// Runs a kernel on a vector's worth of items from `item` on, with `memory` for its own use.
template <class Use, Scalar T, int vector_bytes>
core::Tally run_pack(const core::Chunk<T>& items, Index item, std::span<std::byte> memory);

}  // namespace eigenstream::batch
