// Reductions over the lanes of a warp and over a block of whole warps.
#pragma once

#include "ooc/core/scalar.hpp"

namespace eigenstream::sparse {

constexpr int warp_lanes = 32;
constexpr unsigned all_of_warp = 0xFFFFFFFFU;

/// Over each aligned group of `lanes`, a power of two. The whole warp calls it, and a group's lanes get the same bits.
template <class R, class Combine>
__device__ R reduce_lanes(R value, int lanes, Combine combine) {
  for (int mask = lanes / 2; mask > 0; mask /= 2) value = combine(value, __shfl_xor_sync(all_of_warp, value, mask));
  return value;
}

/// Every thread gets the result, after a barrier. Combining with 0 must change nothing.
template <class Combine>
__device__ double reduce_block(double value, Combine combine) {
  __shared__ double of_warps[warp_lanes];
  const unsigned lane = threadIdx.x % warp_lanes;
  value = reduce_lanes(value, warp_lanes, combine);
  if (lane == 0) of_warps[threadIdx.x / warp_lanes] = value;
  __syncthreads();
  value = lane < blockDim.x / warp_lanes ? of_warps[lane] : 0;
  __syncthreads();
  return reduce_lanes(value, warp_lanes, combine);
}

}  // namespace eigenstream::sparse
