// The engine sets its thread's GPU and OpenMP team size. In a library, that thread is the caller's.
#pragma once

#include <omp.h>

#include "bindings/c/gpu.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/resources.hpp"

namespace eigenstream::library {

/// Puts both back.
class CallersThread {
 public:
  CallersThread() = default;
  ~CallersThread() { omp_set_num_threads(threads_); }
  CallersThread(const CallersThread&) = delete;
  CallersThread& operator=(const CallersThread&) = delete;

 private:
  int threads_ = omp_get_max_threads();
  CallersGpu gpu_;
};

/// Lets this thread drive an engine that another may have made.
inline void adopt_thread(const Resources& resources) {
  if (resources.kind == DeviceKind::cuda) select_gpu(resources.gpu);
  omp_set_num_threads(resources.threads);
}

inline void adopt_thread_to_release(const Resources& resources) noexcept {
  try {
    adopt_thread(resources);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a card that has failed holds nothing to release
  }
}

}  // namespace eigenstream::library
