// One worker for the library's tests, on the device that EIGENSTREAM_TEST_DEVICE names.
#pragma once

#include <cstdlib>

#include "ooc/comm/team.hpp"
#include "ooc/core/units.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::batch {

/// On the CPU, a seed turns the checking mode on, in which stacks travel as they do to a GPU.
inline Resources small_worker(std::optional<std::uint64_t> seed, Index scale = 1) {
  const Index host_bytes = scale * 256 * kibibyte;
  const char* device = std::getenv("EIGENSTREAM_TEST_DEVICE");
  if (device != nullptr && std::string_view(device) == "cuda") {
    return {.kind = DeviceKind::cuda, .device_bytes = 128 * mebibyte, .host_bytes = host_bytes};
  }
  return {.device_bytes = scale * 96 * kibibyte, .host_bytes = host_bytes, .checking_seed = seed};
}

struct Engine {
  explicit Engine(std::optional<std::uint64_t> seed, Index scale = 1)
      : context(small_worker(seed, scale), self, silent) {}
  SelfCommunicator self;
  Observer silent;
  Context context;
};

}  // namespace eigenstream::batch
