// A build without CUDA, in which no job is ever placed on a GPU.
#include "bindings/c/gpu.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream::library {
namespace {

[[noreturn]] void refuse_gpu() {
  throw usage_error("an array is in a GPU's memory, but eigenstream was built without CUDA", "copy it to the host");
}

}  // namespace

CallersGpu::CallersGpu() = default;
CallersGpu::~CallersGpu() = default;
void select_gpu(int /*ordinal*/) { refuse_gpu(); }
int settled_gpu_of(const void* /*address*/) { refuse_gpu(); }
std::shared_ptr<void> allocate_on_gpu(int /*gpu*/, Index /*bytes*/) { refuse_gpu(); }

void copy_runs(int /*gpu*/, const std::byte* /*from*/, Index /*from_pitch*/, std::byte* /*to*/, Index /*to_pitch*/,
               Index /*bytes*/, Index /*count*/) {
  refuse_gpu();
}

}  // namespace eigenstream::library
