// The kernels of ooc/algebra/algebra.hpp, compiled for CUDA.
#include "ooc/algebra/algebra_kernels.hpp"
#include "ooc/device/cuda/launch.cuh"

namespace eigenstream {

#define INSTANTIATE(T)                         \
  EIGENSTREAM_CUDA_KERNEL(kernels::Combine<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::Impose<T>)  \
  EIGENSTREAM_CUDA_KERNEL(kernels::Dither<T>)  \
  EIGENSTREAM_CUDA_KERNEL(kernels::AddSquares<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
