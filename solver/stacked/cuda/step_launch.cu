#include "solver/stacked/step_launch.hpp"

#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "solver/stacked/reduction_kernels.hpp"

namespace eigenstream::cuda {
namespace {

/// Few, since the tasks differ in length, and a block keeps its registers until all have ended.
constexpr int step_warps = 2;

template <class Kernel>
__global__ void run_step(unsigned tasks, unsigned count, Kernel kernel) {
  const unsigned warp = blockIdx.x * step_warps + threadIdx.x / warp_size;
#if __CUDA_ARCH__ >= 900
  // Every thread waits before it touches memory or ends, so that the launches still finish in order. Releasing the
  // next launch here, and not at the end, is 2% slower on an H100.
  cudaGridDependencySynchronize();
#endif
  if (warp / tasks < count) kernel(threadIdx.x % warp_size, warp % tasks, warp / tasks);
}

}  // namespace

template <class Kernel>
void launch_step(Queue& queue, Index tasks, Index count, const Kernel& kernel) {
  const CudaQueue& gpu = CudaQueue::of(queue);
  cudaLaunchAttribute early_start{};
  early_start.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early_start.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t launch{};
  launch.gridDim.x = narrow<unsigned>(round_up(tasks * count, step_warps)) / step_warps;
  launch.gridDim.y = launch.gridDim.z = 1;
  launch.blockDim = dim3(step_warps * warp_size);
  launch.stream = gpu.stream();
  launch.attrs = &early_start;
  launch.numAttrs = gpu.card().code_architecture >= 90 ? 1 : 0;
  check(cudaLaunchKernelEx(&launch, run_step<Kernel>, narrow<unsigned>(tasks), narrow<unsigned>(count), kernel),
        "launch a step of a reduction");
}

#define INSTANTIATE(T)                                                                \
  template void launch_step(Queue&, Index, Index, const kernels::MultiplyByTail<T>&); \
  template void launch_step(Queue&, Index, Index, const kernels::FormProducts<T>&);   \
  template void launch_step(Queue&, Index, Index, const kernels::MirrorUpdate<T>&);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace eigenstream::cuda
