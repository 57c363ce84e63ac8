// What runs the CPU device's queues: a thread each, the driving thread at once, or, for checking, the waiting thread in
// a random legal order.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "ooc/device/device.hpp"

namespace eigenstream::cpu {

/// The first `count` operations of a lane.
struct Position {
  Lane lane = Lane::compute;
  Index count = 0;
};

struct Operation {
  std::function<void()> work;  ///< may be empty
  Position after;              ///< must have been passed before this starts
};

class Executor {
 public:
  virtual ~Executor() = default;
  virtual void push(Lane lane, Operation operation) = 0;
  virtual bool passed(Position position) = 0;
  /// Throws if any operation has failed.
  virtual void wait(Position position) = 0;
};

/// `threads` is the size of the OpenMP team that each lane's work may start. If it is 1, the driving thread itself runs
/// what is ready on the compute and network lanes.
std::unique_ptr<Executor> make_threaded_executor(int threads);

/// Runs each operation as it is pushed, for a device that no other waits for.
std::unique_ptr<Executor> make_serial_executor();

/// Runs nothing until the host waits, so that a missing wait shows as a wrong result.
std::unique_ptr<Executor> make_shuffling_executor(std::uint64_t seed);

}  // namespace eigenstream::cpu
