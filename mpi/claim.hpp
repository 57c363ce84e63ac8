// Takes a job's device memory. A default budget is a ceiling: the job takes the least under it that keeps its speed.
// If others have filled the card since it was measured, the job plans again for what is left, or waits for more.
#pragma once

#include <string>

#include "mpi/demand.hpp"
#include "mpi/placement.hpp"

namespace eigenstream {

/// This process's side of a claim.
struct Claimant {
  PlanForBudget plan;  ///< the last call is for the budget that is taken
  /// Allocates a local worker's device, unless it has one of this size. Throws OutOfMemory if there is no room.
  std::function<void(int local_index, Index device_bytes)> equip;
  std::function<void()> release;  ///< frees the devices of all local workers
  Index held = 0;                 ///< what each worker has kept from the last job
  double patience = 0;            ///< the most seconds to wait for room
  /// Called before each pause, with the budget that there is room for. It may throw to end the job.
  std::function<void(Index room)> waiting = [](Index /*room*/) {};
};

/// Collective. Plans for the budget that a run would try first, and returns it. Allocates nothing.
Index plan_within(Communicator& processes, const Placement& placement, const PlanForBudget& plan);

/// Collective. Plans, equips every worker, and returns the budget that each now has.
Index claim_devices(Communicator& processes, const Placement& placement, const Claimant& claimant,
                    const MachineProbe& probe = {inspect_process, list_gpus, free_gpu_bytes});

/// For work that has no plan, but suits itself to its budget. It can use `wanted` bytes, and needs `least`.
PlanForBudget adaptable(double wanted, Index least = 0);

}  // namespace eigenstream
