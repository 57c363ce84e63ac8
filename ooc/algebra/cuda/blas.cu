// The kernels of ooc/algebra/blas.hpp, compiled for CUDA.
#include "ooc/algebra/blas.hpp"
#include "ooc/device/cuda/launch.cuh"

namespace eigenstream {

#define INSTANTIATE(T)                      \
  EIGENSTREAM_CUDA_KERNEL(kernels::Fill<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::ScaledCopy<T, T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)
EIGENSTREAM_CUDA_KERNEL(kernels::ScaledCopy<float, Complex64>)
EIGENSTREAM_CUDA_KERNEL(kernels::ScaledCopy<double, Complex128>)

}  // namespace eigenstream
