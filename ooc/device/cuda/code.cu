#include "ooc/device/cuda/code.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::cuda {
namespace {

/// Every kernel is compiled for the same architectures, so this one stands for all.
__global__ void architecture_witness() {}

}  // namespace

std::vector<int> built_architectures() {
  std::vector<int> architectures{__CUDA_ARCH_LIST__};
  for (int& architecture : architectures) architecture /= 10;
  return architectures;
}

int loaded_architecture() {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, architecture_witness);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
      status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilerNotFound ||
      status == cudaErrorJitCompilationDisabled) {
    static_cast<void>(cudaGetLastError());
    return 0;
  }
  check(status, "load this build's code");
  return attributes.ptxVersion;
}

}  // namespace eigenstream::cuda
