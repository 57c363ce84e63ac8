// This folder's portable kernels, compiled for CUDA.
#include "ooc/device/cuda/launch.cuh"
#include "solver/load/survey_kernel.hpp"

namespace eigenstream {

#define INSTANTIATE(T) EIGENSTREAM_CUDA_KERNEL(kernels::SurveyBlock<T>)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
