// Launches the kernel that factors and solves sparse systems.
#include "batch/sparse/cuda/replay.cuh"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::sparse {

using cuda::check;
using cuda::CudaQueue;

template <Scalar T, Scalar F>
void replay_on_gpu(Queue& queue, const Systems<T, F>& systems) {
  const cuda::Card& card = CudaQueue::of(queue).card();
  const auto kernel = replay_systems<T, F>;
  // A thread for every three rows or so: a system of order 30 gets a warp, and many such share a multiprocessor.
  const int threads =
      std::clamp(narrow(std::bit_ceil(narrow<unsigned>(systems.schedule.order / 3))), warp_lanes, most_replay_threads);
  constexpr Index static_bytes = 1024;
  const Index room = card.shared_bytes - static_bytes;
  const Index slots = Index{systems.schedule.vector} + 2 * Index{systems.schedule.order};
  const Index shared_slots = std::min<Index>(slots, room / Index{sizeof(F)});
  const Index shared_bytes = shared_slots * Index{sizeof(F)};
  // Always the same limit, since another thread may be about to launch the kernel on this card.
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, narrow(room)),
        "give a kernel its shared memory");
  // A block that keeps part of its factors in global memory stays, and reuses that part while it is in the cache.
  const Index blocks = shared_slots == slots
                           ? systems.values.cols
                           : std::min({systems.values.cols, systems.work.cols, Index{card.multiprocessors}});
  kernel<<<narrow<unsigned>(blocks), threads, shared_bytes, CudaQueue::of(queue).stream()>>>(
      systems, narrow<Slot>(slots - shared_slots));
  check(cudaGetLastError(), "launch the sparse factorization");
}

#define INSTANTIATE(T, F) template void replay_on_gpu(Queue&, const Systems<T, F>&);
EIGENSTREAM_FOR_EACH_PRECISION(INSTANTIATE)

}  // namespace eigenstream::sparse
