// The row kernels on a GPU: a grid that just fills the card strides over the rows, and its last block adds up the sums.
#pragma once

#include "ooc/algebra/cuda/block.cuh"
#include "solver/sparse/row_kernels.hpp"

namespace eigenstream::sparse {

constexpr int row_threads = 256;
/// Asking for no more blocks on a multiprocessor leaves ptxas the registers to start a row's loads together.
constexpr int row_blocks = 4;
constexpr int level_threads = 1024;

/// A tail that would take its own lanes more rounds than this is left to the whole warp.
constexpr int longest_own_tail = 64;

struct Plus {
  template <class R>
  __device__ R operator()(R a, R b) const {
    return a + b;
  }
};

template <class T>
__device__ T sum_lanes(T value, int lanes) {
  if constexpr (!Scalar<T>) {
    for (auto& part : value.parts) part = sum_lanes(part, lanes);
    return value;
  } else if constexpr (is_complex<T>) {
    return {reduce_lanes(value.re, lanes, Plus{}), reduce_lanes(value.im, lanes, Plus{})};
  } else {
    return reduce_lanes(value, lanes, Plus{});
  }
}

__device__ inline Sums sum_block(Sums sums, const Totals& wanted) {
  return {reduce_block(sums.first, Plus{}), wanted.second != nullptr ? reduce_block(sums.second, Plus{}) : 0,
          wanted.third != nullptr ? reduce_block(sums.third, Plus{}) : 0};
}

/// Every thread of the grid calls it.
__device__ inline void sum_grid(Sums sums, const RowLaunch& launch) {
  if (launch.totals.first == nullptr) return;
  SumScratch& scratch = *launch.scratch;
  sums = sum_block(sums, launch.totals);
  bool last = false;
  if (threadIdx.x == 0) {
    scratch.of_blocks[blockIdx.x] = sums;
    __threadfence();
    last = atomicInc(&scratch.arrived, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  if (__syncthreads_or(last ? 1 : 0) == 0) return;
  sums = {};
  for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
    const volatile Sums& theirs = scratch.of_blocks[block];
    sums.add({theirs.first, theirs.second, theirs.third});
  }
  sums = sum_block(sums, launch.totals);
  if (threadIdx.x == 0) launch.totals.add(sums);
}

template <class Kernel>
__global__ void __launch_bounds__(row_threads, row_blocks) visit_rows(RowLaunch launch, Kernel kernel) {
  if (!launch.gate.open() || !kernel.start()) return;
  Sums sums;
#pragma unroll 1
  for (Index i = Index{blockIdx.x} * row_threads + threadIdx.x; i < launch.rows; i += Index{gridDim.x} * row_threads) {
    sums.add(kernel(i));
  }
  sum_grid(sums, launch);
}

/// For a strip with a tail. Whole warps stay in the loop together, for the sake of the shuffles.
template <Scalar T, class Value, class Finish>
__global__ void __launch_bounds__(row_threads, row_blocks)
    multiply_with_tail(RowLaunch launch, StripProduct<T, Value, Finish> kernel) {
  if (!launch.gate.open()) return;
  const Strip& strip = kernel.strip;
  const int lane = static_cast<int>(threadIdx.x % warp_lanes);
  const int part = lane % strip.lanes;
  const int rows_of_block = row_threads / strip.lanes;
  const int row_in_block = static_cast<int>(threadIdx.x) / strip.lanes;
  Sums sums;
  for (Index first = Index{blockIdx.x} * rows_of_block; first < launch.rows;
       first += Index{gridDim.x} * rows_of_block) {
    const Index i = first + row_in_block;
    const bool inside = i < launch.rows;
    const Strip::Run tail = inside ? strip.tail_of(i) : Strip::Run{};
    const bool is_long = tail.end - tail.begin > longest_own_tail * strip.lanes;
    Value product = inside ? strip.padded_product<T>(i, kernel.in) : Value{};
    if (!is_long) product += strip.tail_product<T>(tail, part, strip.lanes, kernel.in);
    product = sum_lanes(product, strip.lanes);
    for (unsigned owners = __ballot_sync(all_of_warp, is_long && part == 0); owners != 0; owners &= owners - 1) {
      const int owner = __ffs(static_cast<int>(owners)) - 1;
      const Strip::Run theirs{__shfl_sync(all_of_warp, tail.begin, owner), __shfl_sync(all_of_warp, tail.end, owner)};
      const Value whole = sum_lanes(strip.tail_product<T>(theirs, lane, warp_lanes, kernel.in), warp_lanes);
      if (lane == owner) product += whole;
    }
    if (inside && part == 0) sums.add(kernel.finish(i, product));
  }
  sum_grid(sums, launch);
}

/// ELL and sliced ELL, which have no tail to provide for.
template <Scalar T, class Value, class Finish>
struct MultiplyPadded : StripProduct<T, Value, Finish> {
  __device__ Sums operator()(Index i) const {
    return this->finish(i, this->strip.template padded_product<T>(i, this->in));
  }
};

/// One block, with a barrier after each level.
template <Scalar T>
__global__ void __launch_bounds__(level_threads) substitute_levels(RowLaunch launch, SubstituteLevels<T> kernel) {
  if (!launch.gate.open()) return;
  Sums sums;
  for (Index count = 0; count < kernel.levels.size(); ++count) {
    const Index level = kernel.backward ? kernel.levels.end - 1 - count : kernel.levels.begin + count;
    const Index end = kernel.level_starts[level + 1];
#pragma unroll 1
    for (Index k = kernel.level_starts[level] + Index{threadIdx.x}; k < end; k += blockDim.x) {
      sums.add(kernel.substitute(k));
    }
    __syncthreads();
  }
  sum_grid(sums, launch);
}

}  // namespace eigenstream::sparse
