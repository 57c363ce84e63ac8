// This folder's portable kernels, compiled for CUDA.
#include "ooc/device/cuda/launch.cuh"
#include "solver/to_band/band_kernels.hpp"

namespace eigenstream {

#define INSTANTIATE(T)                             \
  EIGENSTREAM_CUDA_KERNEL(kernels::ExtractBand<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::SwapPanels<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
