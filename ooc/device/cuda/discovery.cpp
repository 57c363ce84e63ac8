// The cards and library versions that this process can see.
#include <cusolverDn.h>
#include <fmt/format.h>

#include <algorithm>

#include "ooc/core/out_of_memory.hpp"
#include "ooc/core/resources.hpp"
#include "ooc/device/cuda/code.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream {
namespace {

/// A binary runs on the later cards of its generation, and PTX on all later ones. Only the driver can tell whether the
/// build has PTX that it takes, and asking costs a context.
bool has_code_for(const GpuInfo& card) {
  auto built = cuda::built_architectures();
  std::erase_if(built, [&](int architecture) { return architecture > card.compute_capability; });
  if (built.empty()) return false;
  if (std::ranges::max(built) / 10 == card.compute_capability / 10) return true;
  try {
    cuda::check(cudaSetDevice(card.ordinal), "select the card");
    return cuda::loaded_architecture() > 0;
  } catch (const OutOfMemory&) {
    return true;  // a full card cannot say, and may have room later
  }
}

}  // namespace

GpuList list_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    // A machine with no driver at all reports an insufficient one.
    return {.why_none = status == cudaErrorInsufficientDriver ? "there is no NVIDIA driver new enough for this build"
                                                              : cudaGetErrorString(status)};
  }
  GpuList list;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    cuda::check(cudaGetDeviceProperties(&properties, ordinal), "describe a card");
    std::string uuid;
    for (const char byte : properties.uuid.bytes) uuid += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    const GpuInfo card{.ordinal = ordinal,
                       .name = properties.name,
                       .uuid = uuid,
                       .compute_capability = 10 * properties.major + properties.minor,
                       .total_bytes = narrow<Index>(properties.totalGlobalMem)};
    if (has_code_for(card)) {
      list.gpus.push_back(card);
    } else {
      list.passed_over.push_back(fmt::format(
          "GPU {} ({}) is passed over, since this build's code is for sm_{}; build with -DCMAKE_CUDA_ARCHITECTURES={}",
          ordinal, card.name, fmt::join(cuda::built_architectures(), ", sm_"), card.compute_capability));
    }
  }
  if (list.gpus.empty()) list.why_none = count == 0 ? "no GPU is visible" : list.passed_over.front();
  return list;
}

Index free_gpu_bytes(int ordinal) {
  std::size_t free = 0;
  std::size_t total = 0;
  try {
    cuda::check(cudaSetDevice(ordinal), "select the card");
    cuda::check(cudaMemGetInfo(&free, &total), "measure free memory");
  } catch (const OutOfMemory&) {
    return 0;
  }
  return narrow<Index>(free);
}

std::string cuda_versions() {
  const auto version = [](auto query) {
    std::array<int, 3> parts{};
    if (query(MAJOR_VERSION, &parts.at(0)) != 0 || query(MINOR_VERSION, &parts.at(1)) != 0 ||
        query(PATCH_LEVEL, &parts.at(2)) != 0) {
      throw machine_error("a CUDA library did not report its version");
    }
    return fmt::format("{}.{}.{}", parts[0], parts[1], parts[2]);
  };
  return fmt::format("CUDA {}.{}, cuBLAS {}, cuSOLVER {}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10,
                     version(cublasGetProperty), version(cusolverGetProperty));
}

}  // namespace eigenstream
