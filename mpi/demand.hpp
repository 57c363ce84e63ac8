// What a plan asks of a device, by which a job takes no more of a shared card than it needs.
#pragma once

#include <functional>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

struct Demand {
  Index device_bytes = 0;  ///< for each worker
  double seconds = 0;

  /// For work that sizes its buffers by the room that it finds, of which one kind gets half at most.
  static Demand of_buffers(Index peak, double seconds) { return {2 * peak, seconds}; }
};

/// Plans a job for a device budget. It throws a usage error if that is too small.
using PlanForBudget = std::function<Demand(Index device_bytes)>;

}  // namespace eigenstream
