// This folder's portable kernels, compiled for CUDA.
#include "ooc/device/cuda/launch.cuh"
#include "solver/chase/narrowing_kernels.hpp"

namespace eigenstream {

#define INSTANTIATE(T)                            \
  EIGENSTREAM_CUDA_KERNEL(kernels::InsertBand<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::StartWave<T>)  \
  EIGENSTREAM_CUDA_KERNEL(kernels::CopyPanels<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::FinishPanels<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
