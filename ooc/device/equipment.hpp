// The parts of a worker that are slow to make: its device, with arena and library handles, and its pinned memory.
#pragma once

#include "ooc/device/host_pool.hpp"

namespace eigenstream {

/// Serves one Context at a time, each on any thread, and outlives them.
class Equipment {
 public:
  /// Keeps what it has if that suits `resources` and has not failed; otherwise frees it and then makes it anew.
  void prepare(const Resources& resources);
  void release();

  /// The device budget that it holds; 0 if none.
  Index device_bytes() const { return pool_ ? made_for_.device_bytes : 0; }

  Device& device() const { return *device_; }
  HostPool& pool() const { return *pool_; }

 private:
  bool suits(const Resources& resources);

  Resources made_for_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<HostPool> pool_;
};

}  // namespace eigenstream
