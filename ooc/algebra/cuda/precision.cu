// The kernels of ooc/algebra/precision.hpp, compiled for CUDA.
#include "ooc/algebra/precision.hpp"
#include "ooc/device/cuda/launch.cuh"

namespace eigenstream {

EIGENSTREAM_CUDA_KERNEL(kernels::ChangePrecision<double, float>)
EIGENSTREAM_CUDA_KERNEL(kernels::ChangePrecision<float, double>)

}  // namespace eigenstream
