// This folder's portable kernels, compiled for CUDA.
#include "ooc/device/cuda/launch.cuh"
#include "solver/form/form_kernels.hpp"

namespace eigenstream {

#define INSTANTIATE(T)                              \
  EIGENSTREAM_CUDA_KERNEL(kernels::AddDistances<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::FinishKernel<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

EIGENSTREAM_CUDA_KERNEL(kernels::UnpackGenotypes<float>)
EIGENSTREAM_CUDA_KERNEL(kernels::UnpackGenotypes<double>)

}  // namespace eigenstream
