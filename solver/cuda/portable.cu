// The solver's portable kernels, compiled for CUDA.
#include "ooc/cuda/launch.cuh"
#include "solver/algebra_kernels.hpp"
#include "solver/band_kernels.hpp"
#include "solver/phase_kernels.hpp"
#include "solver/reflector_kernels.hpp"
#include "solver/survey_kernel.hpp"
#include "solver/tree_kernels.hpp"

namespace eigenstream {

#define INSTANTIATE(T)                                  \
  EIGENSTREAM_CUDA_KERNEL(kernels::Combine<T>)          \
  EIGENSTREAM_CUDA_KERNEL(kernels::Impose<T>)           \
  EIGENSTREAM_CUDA_KERNEL(kernels::Dither<T>)           \
  EIGENSTREAM_CUDA_KERNEL(kernels::AddSquares<T>)       \
  EIGENSTREAM_CUDA_KERNEL(kernels::SurveyBlock<T>)      \
  EIGENSTREAM_CUDA_KERNEL(kernels::ExtractBand<T>)      \
  EIGENSTREAM_CUDA_KERNEL(kernels::InsertBand<T>)       \
  EIGENSTREAM_CUDA_KERNEL(kernels::PackReflectors<T>)   \
  EIGENSTREAM_CUDA_KERNEL(kernels::StartWave<T>)        \
  EIGENSTREAM_CUDA_KERNEL(kernels::FinishPanels<T>)     \
  EIGENSTREAM_CUDA_KERNEL(kernels::ExpandReflectors<T>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::StartTriangles<T>)   \
  EIGENSTREAM_CUDA_KERNEL(kernels::JoinTriangles<T>)    \
  EIGENSTREAM_CUDA_KERNEL(kernels::FindCandidates<T>)   \
  EIGENSTREAM_CUDA_KERNEL(kernels::UpdateLeaders<T>)    \
  EIGENSTREAM_CUDA_KERNEL(kernels::ApplyPhases<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

#define INSTANTIATE_REAL(R)                           \
  EIGENSTREAM_CUDA_KERNEL(kernels::CauchyBlock<R>)    \
  EIGENSTREAM_CUDA_KERNEL(kernels::RootColumns<R>)    \
  EIGENSTREAM_CUDA_KERNEL(kernels::MergeBlocks<R>)    \
  EIGENSTREAM_CUDA_KERNEL(kernels::MultiplyBlocks<R>) \
  EIGENSTREAM_CUDA_KERNEL(kernels::GatherRows<R>)     \
  EIGENSTREAM_CUDA_KERNEL(kernels::UndoRotations<R>)
INSTANTIATE_REAL(float)
INSTANTIATE_REAL(double)

EIGENSTREAM_CUDA_KERNEL(kernels::SecularRoots<false>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularRoots<true>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularWeights<false>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularWeights<true>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularNorms<false>)
EIGENSTREAM_CUDA_KERNEL(kernels::SecularNorms<true>)

}  // namespace eigenstream
