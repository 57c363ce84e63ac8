// The CUDA side of ooc/device/launch.hpp.
#pragma once

#include <bit>

#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "ooc/device/launch.hpp"

#define EIGENSTREAM_CUDA_KERNEL(...) template void cuda::launch(Queue&, Extent, const __VA_ARGS__&);

namespace eigenstream::cuda {

template <class Kernel>
__global__ void for_each_point(Extent extent, Kernel kernel) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= extent.rows) return;
  for (Index k = blockIdx.z; k < extent.count; k += gridDim.z) {
#pragma unroll 1
    for (Index j = Index{blockIdx.y} * blockDim.y + threadIdx.y; j < extent.cols; j += Index{gridDim.y} * blockDim.y) {
      kernel(i, j, k);
    }
  }
}

template <class Kernel>
void launch(Queue& queue, Extent extent, const Kernel& kernel) {
  constexpr Index grid_limit = 65'535;
  // Small blocks spread a one-dimensional kernel's long-running points over every multiprocessor.
  const Index threads = extent.cols == 1 ? 64 : 256;
  const auto down = std::min<Index>(threads, narrow<Index>(std::bit_ceil(narrow<std::uint64_t>(extent.rows))));
  const Index across = threads / down;
  // Several columns for each thread of a large launch spare most of the blocks' start-up.
  const Index columns_per_thread = extent.rows * extent.cols > (1 << 22) ? 4 : 1;
  const dim3 block(narrow<unsigned>(down), narrow<unsigned>(across));
  const dim3 grid(narrow<unsigned>(ceil_div(extent.rows, down)),
                  narrow<unsigned>(std::min(grid_limit, ceil_div(extent.cols, across * columns_per_thread))),
                  narrow<unsigned>(std::min(grid_limit, extent.count)));
  for_each_point<<<grid, block, 0, CudaQueue::of(queue).stream()>>>(extent, kernel);
  check(cudaGetLastError(), "launch a kernel");
}

}  // namespace eigenstream::cuda
