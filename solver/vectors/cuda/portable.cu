// This folder's portable kernels, compiled for CUDA.
#include "ooc/device/cuda/launch.cuh"
#include "solver/vectors/reflector_kernels.hpp"
#include "solver/vectors/sign_kernels.hpp"

namespace eigenstream {

#define INSTANTIATE(T)                                  \
  EIGENSTREAM_CUDA_KERNEL(kernels::ExpandReflectors<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::StartTriangles<T>)   \
  EIGENSTREAM_CUDA_KERNEL(kernels::JoinTriangles<T>)    \
  EIGENSTREAM_CUDA_KERNEL(kernels::FindCandidates<T>)   \
  EIGENSTREAM_CUDA_KERNEL(kernels::UpdateLeaders<T>)    \
  EIGENSTREAM_CUDA_KERNEL(kernels::ApplyPhases<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
