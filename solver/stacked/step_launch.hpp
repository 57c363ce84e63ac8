// Launches the kernels of a stacked reduction's steps, which are short and come by the thousand.
#pragma once

#include "ooc/device/lanes.hpp"

namespace eigenstream {

namespace cuda {
template <class Kernel>
void launch_step(Queue& queue, Index tasks, Index count, const Kernel& kernel);
}  // namespace cuda

/// As launch_warps, for at least one task. A GPU prepares the launch while the step before it still runs.
template <class Kernel>
void launch_step(Queue& queue, Index tasks, Index count, const Kernel& kernel) {
  if (run_if_cuda(queue, [&](auto& cuda_queue) { cuda::launch_step(cuda_queue, tasks, count, kernel); })) return;
  queue.run_on_host([tasks, count, kernel] {
#pragma omp parallel for schedule(static) if (count > 1)
    for (Index k = 0; k < count; ++k) {
      for (int task = 0; task < tasks; ++task) kernel(0, task, k);
    }
  });
}

}  // namespace eigenstream
