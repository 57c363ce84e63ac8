#include "ooc/device/cuda/device.hpp"

#include <fmt/core.h>

#include <deque>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/device/cuda/code.hpp"
#include "ooc/device/cuda/queue.hpp"
#include "ooc/device/emulation.hpp"

namespace eigenstream::cuda {
namespace {

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "describe the card");
  return value;
}

struct FreeOnDevice {
  void operator()(std::byte* memory) const { cudaFree(memory); }
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const Resources& resources) : gpu_(resources.gpu), size_(arena_bytes(resources)) {
    const int gpu = resources.gpu;
    attach();
    // cuBLAS recommends 32 MiB of workspace on Hopper; with less it leaves out some split-K kernels. The network lane
    // multiplies only panels, whose products are small.
    const Index for_compute = std::max(32 * mebibyte, emulation_workspace_bytes(resources));
    const Index total = std::min(resources.device_bytes, size_ + for_compute + 16 * mebibyte);
    void* memory = nullptr;
    check(cudaMalloc(&memory, total), fmt::format("allocate {} on GPU {}", format_bytes(total), gpu).c_str());
    memory_.reset(static_cast<std::byte*>(memory));

    const Card card{.multiprocessors = attribute(cudaDevAttrMultiProcessorCount, gpu),
                    .compute_capability = 10 * attribute(cudaDevAttrComputeCapabilityMajor, gpu) +
                                          attribute(cudaDevAttrComputeCapabilityMinor, gpu),
                    .code_architecture = loaded_architecture(),
                    .shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu)};
    const std::span spare(memory_.get() + size_, total - size_);
    const auto blas_workspace = spare.first(std::min(std::ssize(spare), for_compute));
    if (std::ssize(blas_workspace) < emulation_workspace_bytes(resources)) {
      throw usage_error("the device budget does not hold the workspace of --fp64 emulated", "raise --device-memory");
    }
    for (const Lane lane : all_lanes) {
      // Other workers wait for the network's kernels.
      Resources own = resources;
      const bool network = lane == Lane::network;
      own.urgent |= network;
      own.emulated_fp64 &= !network;
      queues_.emplace_back(own, card, failure_, clock_,
                           network ? spare.subspan(blas_workspace.size()) : blas_workspace);
    }
  }

  // Its members are freed with the card selected, on whichever thread that happens.
  ~CudaDevice() override { cudaSetDevice(gpu_); }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;

  void attach() override { check(cudaSetDevice(gpu_), "select the card"); }
  Queue& queue(Lane lane) override { return queues_.at(static_cast<std::size_t>(lane)); }
  std::span<std::byte> arena() override { return {memory_.get(), static_cast<std::size_t>(size_)}; }

  void pin(std::span<std::byte> memory) override {
    attach();
    check(cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterDefault), "pin host memory");
  }
  void unpin(std::span<std::byte> memory) noexcept override {
    cudaSetDevice(gpu_);
    cudaHostUnregister(memory.data());
  }

  bool is_pinned(const void* address) override {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, address), "describe an address");
    return attributes.type == cudaMemoryTypeHost;
  }

 private:
  int gpu_;
  Index size_;
  std::unique_ptr<std::byte, FreeOnDevice> memory_;
  FirstFailure failure_;
  EventClock clock_;
  std::deque<CudaQueue> queues_;
};

}  // namespace

std::unique_ptr<Device> make_device(const Resources& resources) { return std::make_unique<CudaDevice>(resources); }

}  // namespace eigenstream::cuda
