// Puts CUDA events on the host's clock.
#pragma once

#include <cuda_runtime_api.h>

#include "ooc/device/device.hpp"

namespace eigenstream::cuda {

class EventClock {
 public:
  Stamp stamp(cudaStream_t stream);

 private:
  /// An event whose time on the host's clock is known.
  std::shared_ptr<CUevent_st> anchor_;
  Moment anchored_at_;
};

}  // namespace eigenstream::cuda
