// Runs a portable function object at every point of an index space, on either kind of device.
#pragma once

#include "ooc/device/device.hpp"

namespace eigenstream {

/// The points (i, j, k) with i < rows, j < cols and k < count. Neighbours in i run side by side.
struct Extent {
  Index rows = 1;
  Index cols = 1;
  Index count = 1;
};

namespace cuda {
/// Instantiated for each kernel by EIGENSTREAM_CUDA_KERNEL in a .cu file.
template <class Kernel>
void launch(Queue& queue, Extent extent, const Kernel& kernel);
}  // namespace cuda

/// Calls `work` if the queue is a CUDA one. Give `work` an `auto` parameter, so that a build without CUDA never
/// instantiates it.
template <class Work>
bool run_if_cuda([[maybe_unused]] Queue& queue, [[maybe_unused]] const Work& work) {
  if constexpr (EIGENSTREAM_HAS_CUDA != 0) {
    if (queue.kind() == DeviceKind::cuda) {
      work(queue);
      return true;
    }
  }
  return false;
}

template <class Kernel>
void launch(Queue& queue, Extent extent, const Kernel& kernel) {
  if (extent.rows <= 0 || extent.cols <= 0 || extent.count <= 0) return;
  if (run_if_cuda(queue, [&](auto& cuda_queue) { cuda::launch(cuda_queue, extent, kernel); })) return;
  queue.run_on_host([extent, kernel] {
    const Index columns = extent.cols * extent.count;
    if (columns == 1) {
      // One-dimensional kernels loop inside each point, so their points are worth sharing out.
#pragma omp parallel for schedule(dynamic, 16) if (extent.rows > 64)
      for (Index i = 0; i < extent.rows; ++i) kernel(i, 0, 0);
      return;
    }
    constexpr Index points_worth_a_team = 1 << 14;
#pragma omp parallel for schedule(static) if (extent.rows * columns > points_worth_a_team)
    for (Index column = 0; column < columns; ++column) {
      const Kernel local = kernel;  // lets the compiler keep its fields in registers across the stores
      const Index j = column % extent.cols;
      const Index k = column / extent.cols;
      for (Index i = 0; i < extent.rows; ++i) local(i, j, k);
    }
  });
}

}  // namespace eigenstream
