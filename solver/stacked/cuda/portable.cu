// This folder's portable kernels, compiled for CUDA.
#include "ooc/device/cuda/launch.cuh"
#include "solver/stacked/forest_kernels.hpp"
#include "solver/stacked/reduction_kernels.hpp"
#include "solver/stacked/reflectors.hpp"

namespace eigenstream {

#define INSTANTIATE(T)                                \
  EIGENSTREAM_CUDA_KERNEL(kernels::StartReduction<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::CollectVectors<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::StartStackedTriangles<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

#define INSTANTIATE(R)                              \
  EIGENSTREAM_CUDA_KERNEL(kernels::LeafVectors<R>)  \
  EIGENSTREAM_CUDA_KERNEL(kernels::FormMerges<R>)   \
  EIGENSTREAM_CUDA_KERNEL(kernels::RotateMerges<R>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::MultiplySmallNodes<R>)
INSTANTIATE(float)
INSTANTIATE(double)

EIGENSTREAM_CUDA_KERNEL(kernels::StartForest)
EIGENSTREAM_CUDA_KERNEL(kernels::SortNodes)
EIGENSTREAM_CUDA_KERNEL(kernels::DeflateNodes)
EIGENSTREAM_CUDA_KERNEL(kernels::AdvanceForest)
EIGENSTREAM_CUDA_KERNEL(kernels::CollectValues)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularRoots<false, OneLane>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularRoots<true, OneLane>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularWeights<false, OneLane>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularWeights<true, OneLane>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularNorms<false, OneLane>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularNorms<true, OneLane>)

}  // namespace eigenstream
