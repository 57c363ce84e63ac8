#include "bindings/c/gpu.hpp"

#include <dlfcn.h>
#include <link.h>

#include <string_view>

#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::library {
namespace {

/// For a library that is not loaded, dlopen searches every folder even with RTLD_NOLOAD, which would be a third of a
/// small call's time.
bool driver_is_loaded() {
  const auto is_driver = [](dl_phdr_info* object, std::size_t /*size*/, void* /*user*/) {
    return std::string_view(object->dlpi_name).find("libcuda.so") != std::string_view::npos ? 1 : 0;
  };
  return dl_iterate_phdr(is_driver, nullptr) != 0;
}

/// cudaSetDevice would start a context on a card that the caller has never used, so the driver is asked. Until it has
/// been loaded and started, the call does nothing, and rightly: there is no context.
template <class Argument>
void call_loaded_driver(const char* name, Argument argument) {
  void* driver = driver_is_loaded() ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (driver == nullptr) return;
  if (void* function = dlsym(driver, name)) reinterpret_cast<int (*)(Argument)>(function)(argument);
  dlclose(driver);
}

}  // namespace

CallersGpu::CallersGpu() { call_loaded_driver("cuCtxGetCurrent", &context_); }
CallersGpu::~CallersGpu() { call_loaded_driver("cuCtxSetCurrent", context_); }

void select_gpu(int ordinal) { cuda::check(cudaSetDevice(ordinal), "select the card"); }

int settled_gpu_of(const void* address) {
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, address) != cudaSuccess ||
      (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged)) {
    static_cast<void>(cudaGetLastError());
    throw usage_error("an array is said to be in a GPU's memory, but CUDA does not know its address");
  }
  const CallersGpu workers;
  select_gpu(attributes.device);
  cuda::check(cudaDeviceSynchronize(), "wait for the caller's work");
  return attributes.device;
}

std::shared_ptr<void> allocate_on_gpu(int gpu, Index bytes) {
  const CallersGpu workers;
  select_gpu(gpu);
  void* memory = nullptr;
  cuda::check(cudaMalloc(&memory, std::max<Index>(bytes, 1)), "allocate a result");
  return {memory, [gpu](void* address) {
            const CallersGpu callers;
            if (cudaSetDevice(gpu) == cudaSuccess) cudaFree(address);
          }};
}

void copy_runs(int gpu, const std::byte* from, Index from_pitch, std::byte* to, Index to_pitch, Index bytes,
               Index count) {
  const CallersGpu workers;  // the thread may be driving another card
  select_gpu(gpu);
  // A pitch has a limit of 2 GiB, and a single run has none.
  cuda::check(count == 1 ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread)
                         : cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, bytes, count, cudaMemcpyDefault,
                                             cudaStreamPerThread),
              "copy the caller's array");
  cuda::check(cudaStreamSynchronize(cudaStreamPerThread), "copy the caller's array");
}

}  // namespace eigenstream::library
