// What the library needs of CUDA beside the engine: the caller's device memory, and the thread's current device.
#pragma once

#include <cstddef>
#include <memory>

#include "ooc/core/scalar.hpp"

namespace eigenstream::library {

/// Puts back the calling thread's CUDA context, or its lack of one.
class CallersGpu {
 public:
  CallersGpu();
  ~CallersGpu();
  CallersGpu(const CallersGpu&) = delete;
  CallersGpu& operator=(const CallersGpu&) = delete;

 private:
  [[maybe_unused]] void* context_ = nullptr;
};

void select_gpu(int ordinal);

/// The GPU that holds `address`, once all work on it has finished. Throws a usage error if none does.
int settled_gpu_of(const void* address);

std::shared_ptr<void> allocate_on_gpu(int gpu, Index bytes);

/// `count` runs of `bytes`, a pitch apart, between the host and this GPU's memory. Finished on return.
void copy_runs(int gpu, const std::byte* from, Index from_pitch, std::byte* to, Index to_pitch, Index bytes,
               Index count);

}  // namespace eigenstream::library
