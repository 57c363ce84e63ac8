#include "ooc/device/device.hpp"

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/device/cpu/device.hpp"
#include "ooc/device/cuda/device.hpp"
#include "ooc/device/emulation.hpp"

namespace eigenstream {

void FirstFailure::guard(const std::function<void()>& work) noexcept {
  {
    const std::scoped_lock lock(mutex_);
    if (failure_) return;
  }
  try {
    work();
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
}

void FirstFailure::rethrow() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void Device::synchronize() {
  for (const Lane lane : all_lanes) queue(lane).synchronize();
}

void Device::drain() noexcept {
  for (const Lane lane : all_lanes) {
    try {
      queue(lane).synchronize();
    } catch (...) {  // NOLINT(bugprone-empty-catch): failures are sticky, so the next wait throws this again
    }
  }
}

Index arena_bytes(const Resources& resources) {
  // For cuBLAS's workspace, and for what the libraries allocate unasked. With CUDA 13.0 on Hopper that was up to 320
  // MiB beside 110 GiB of pinned memory.
  constexpr Index most_for_libraries = 384 * mebibyte;
  const Index library =
      resources.kind == DeviceKind::cuda ? std::min(most_for_libraries, resources.device_bytes / library_divisor) : 0;
  const Index left = resources.device_bytes - library - emulation_workspace_bytes(resources);
  return round_down(std::max<Index>(left, 0), arena_alignment);
}

std::unique_ptr<Device> make_device(const Resources& resources) {
  if (resources.kind == DeviceKind::cpu) return cpu::make_device(resources);
#if EIGENSTREAM_HAS_CUDA
  return cuda::make_device(resources);
#else
  throw usage_error(list_gpus().why_none, "use --device cpu");
#endif
}

#if !EIGENSTREAM_HAS_CUDA
GpuList list_gpus() { return {.why_none = "this build has no CUDA support"}; }
Index free_gpu_bytes(int /*ordinal*/) { throw usage_error(list_gpus().why_none, "use --device cpu"); }
std::string cuda_versions() { return {}; }
#endif

}  // namespace eigenstream
