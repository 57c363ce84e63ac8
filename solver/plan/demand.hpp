// What a plan asks of a device, counting the plan that it may fall back on.
#pragma once

#include <algorithm>

#include "mpi/demand.hpp"
#include "solver/types.hpp"

namespace eigenstream {

inline Demand demand_of(const SolverPlan& plan) {
  const Demand next = plan.fallback ? demand_of(*plan.fallback) : Demand{};
  return {std::max(plan.usage.device_peak, next.device_bytes), plan.seconds() + next.seconds};
}

}  // namespace eigenstream
