// This folder's portable kernels, compiled for CUDA.
#include "ooc/device/cuda/launch.cuh"
#include "solver/tree/ascent_kernels.hpp"

namespace eigenstream {

#define INSTANTIATE(R)                             \
  EIGENSTREAM_CUDA_KERNEL(kernels::RootColumns<R>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::FormBlocks<R>)  \
  EIGENSTREAM_CUDA_KERNEL(kernels::UndoRotations<R>)
INSTANTIATE(float)
INSTANTIATE(double)

#define INSTANTIATE_ASCENT(T)                        \
  EIGENSTREAM_CUDA_KERNEL(kernels::RedoRotations<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::OrderRows<T>)     \
  EIGENSTREAM_CUDA_KERNEL(kernels::MergeEntries<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE_ASCENT)

EIGENSTREAM_CUDA_KERNEL(kernels::FindPlaces)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularRoots<false>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularRoots<true>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularWeights<false>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularWeights<true>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularNorms<false>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularNorms<true>)

}  // namespace eigenstream
