// This folder's portable kernels, compiled for CUDA.
#include "batch/dense/staged/completion_kernels.hpp"
#include "batch/dense/staged/pencil_kernels.hpp"
#include "ooc/device/cuda/launch.cuh"

namespace eigenstream {

#define INSTANTIATE(T)                                      \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::SurveyColumns<T>)  \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::LoadItems<T>)      \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::WriteValues<T>)    \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::WriteVectors<T>)   \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::SpoilFailures<T>)  \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::FetchVectors<T>)   \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::FillProbes<T>)     \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::MeasureProbes<T>)  \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::MeasureColumns<T>) \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::JudgeItems<T>)     \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::WeighOverlap<T>)   \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::LoadPencils<T>)    \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::FactorRow<T>)      \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::WeighRows<T>)      \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::MeasurePencils<T>) \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::JudgePencils<T>)   \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::FactorBasis<T>)    \
  EIGENSTREAM_CUDA_KERNEL(batch::staged::FormComplement<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

EIGENSTREAM_CUDA_KERNEL(batch::staged::ScreenItems<float>)
EIGENSTREAM_CUDA_KERNEL(batch::staged::ScreenItems<double>)
EIGENSTREAM_CUDA_KERNEL(batch::staged::TallyItems)
EIGENSTREAM_CUDA_KERNEL(batch::staged::AddStandardStatus)

}  // namespace eigenstream
