// Launches a row kernel on a GPU, in the way that suits it.
#pragma once

#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/sparse/cuda/rows.cuh"

namespace eigenstream::sparse {

template <class Function>
Index blocks_per_multiprocessor(Function function, int threads, Index shared_bytes) {
  int blocks = 0;
  cuda::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared_bytes),
              "find a kernel's occupancy");
  return std::max(blocks, 1);
}

template <auto function, class Kernel>
void launch_rows(cuda::CudaQueue& queue, const RowLaunch& launch, const Kernel& kernel, int lanes = 1) {
  // Asked once, since an iteration is three short launches. On another kind of card it costs at most some speed.
  static const Index resident = blocks_per_multiprocessor(function, row_threads, 0);
  const Index blocks = std::min({ceil_div(launch.rows * lanes, row_threads), resident * queue.card().multiprocessors,
                                 Index{SumScratch::most_blocks}});
  function<<<narrow<unsigned>(blocks), row_threads, 0, queue.stream()>>>(launch, kernel);
}

template <class Kernel>
void launch_suitably(cuda::CudaQueue& queue, const RowLaunch& launch, const Kernel& kernel) {
  launch_rows<visit_rows<Kernel>>(queue, launch, kernel);
}

template <Scalar T, class Value, class Finish>
void launch_suitably(cuda::CudaQueue& queue, const RowLaunch& launch, const StripProduct<T, Value, Finish>& kernel) {
  if (kernel.strip.tail_starts == nullptr) {
    launch_rows<visit_rows<MultiplyPadded<T, Value, Finish>>>(queue, launch, MultiplyPadded<T, Value, Finish>{kernel});
  } else {
    launch_rows<multiply_with_tail<T, Value, Finish>>(queue, launch, kernel, kernel.strip.lanes);
  }
}

template <Scalar T>
void launch_suitably(cuda::CudaQueue& queue, const RowLaunch& launch, const SubstituteLevels<T>& kernel) {
  const Index threads = round_up(2 * launch.rows / kernel.levels.size(), warp_lanes);
  substitute_levels<<<1, narrow<unsigned>(std::min<Index>(threads, level_threads)), 0, queue.stream()>>>(launch,
                                                                                                         kernel);
}

template <class Kernel>
void run_rows_on_gpu(Queue& queue, const RowLaunch& launch, const Kernel& kernel) {
  launch_suitably(cuda::CudaQueue::of(queue), launch, kernel);
  cuda::check(cudaGetLastError(), "launch a sparse kernel");
}

}  // namespace eigenstream::sparse
