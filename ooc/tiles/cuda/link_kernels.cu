// The kernel of ooc/tiles/link_kernels.hpp, compiled for CUDA.
#include "ooc/device/cuda/launch.cuh"
#include "ooc/tiles/link_kernels.hpp"

namespace eigenstream {

#define INSTANTIATE(T) EIGENSTREAM_CUDA_KERNEL(kernels::AddArrival<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
