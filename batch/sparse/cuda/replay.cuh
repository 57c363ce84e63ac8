// A block of threads as the team that replays a schedule, with as much of the work array in shared memory as fits.
#pragma once

#include "batch/sparse/replay.hpp"
#include "ooc/algebra/cuda/block.cuh"

namespace eigenstream::sparse {

constexpr int most_replay_threads = 1024;

/// The slots from `split` on, which are the busiest, are in shared memory.
template <Scalar F>
struct SplitWork {
  F* global;
  F* shared;
  Slot split;

  __device__ F& operator[](Slot slot) const { return *(slot < split ? global + slot : shared + (slot - split)); }
};

struct BlockTeam {
  __device__ static int first() { return static_cast<int>(threadIdx.x); }
  __device__ static int size() { return static_cast<int>(blockDim.x); }
  __device__ static void sync() { __syncthreads(); }
  __device__ static double max(double value) {
    return reduce_block(value, [](double a, double b) { return larger(a, b); });
  }

  /// Most levels have fewer terms than the block has threads, so the time is that of a chain of loads. Each thread
  /// therefore fetches its next term before it applies the present one, and the bounds of a level two levels early.
  template <class Apply>
  __device__ static void run(Levels levels, const Apply& apply) {
    const auto fetch = [&](std::uint32_t place, std::uint32_t end) {
      return place < end ? levels.terms[place] : Term{};
    };
    std::uint32_t place = threadIdx.x;
    std::uint32_t end = levels.starts[1];
    std::uint32_t next_end = levels.starts[2];
    Term term = fetch(place, end);
    for (int level = 0; level < levels.count; ++level) {
      const std::uint32_t later_end = levels.starts[level + 3];
      const Term of_next_level = fetch(end + threadIdx.x, next_end);
      while (place < end) {
        place += blockDim.x;
        const Term following = fetch(place, end);
        apply(term);
        term = following;
      }
      __syncthreads();
      term = of_next_level;
      place = end + threadIdx.x;
      end = next_end;
      next_end = later_end;
    }
  }
};

template <Scalar T, Scalar F>
__global__ void __launch_bounds__(most_replay_threads) replay_systems(Systems<T, F> systems, Slot split) {
  extern __shared__ double2 replay_memory[];
  F* shared = reinterpret_cast<F*>(replay_memory);
  // Hides where it points. ptxas would otherwise work that out again, from special registers, for every operand.
  asm volatile("" : "+l"(shared));
  F* global = split == 0 ? shared : &systems.work(0, blockIdx.x);
  for (Index system = blockIdx.x; system < systems.values.cols; system += gridDim.x) {
    solve_system(BlockTeam{}, SplitWork<F>{global, shared, split}, systems, system);
  }
}

}  // namespace eigenstream::sparse
