// Where a job gets its devices and budgets: afresh, or from a workshop that keeps them warm from job to job.
#pragma once

#include <deque>

#include "mpi/claim.hpp"
#include "ooc/core/observer.hpp"
#include "ooc/device/equipment.hpp"

namespace eigenstream {

class Context;

/// How long a job waits for room on a card that others have filled.
struct Patience {
  double seconds = 0;
  /// Called now and then meanwhile, with the budget that there is room for. It may throw to end the job.
  std::function<void(Index room)> waiting = [](Index /*room*/) {};
};

/// This one serves a single job.
class Venue {
 public:
  virtual ~Venue() = default;

  /// Collective.
  virtual Placement place(Communicator& processes, const ResourceRequest& request) {
    return place_workers(processes, request);
  }

  /// Collective. Plans, takes the device memory that the plan needs, and makes that the budget of the placement's
  /// workers.
  void equip(Communicator& processes, Placement& placement, const PlanForBudget& plan, const Patience& patience);

  /// Of a worker that has been equipped.
  virtual Equipment* equipment(int local_index) { return &equipment_.at(local_index); }

  /// Runs `work` on the engine of such a worker, on this thread.
  virtual void with_engine(int local_index, const Resources& worker, Communicator& team, Observer& observer,
                           const std::function<void(Context&)>& work);

  void free_equipment();

 protected:
  virtual void prepare(int local_index, const Resources& worker) { equipment(local_index)->prepare(worker); }
  virtual void release(int local_index) { equipment(local_index)->release(); }

 private:
  std::deque<Equipment> equipment_;
};

/// Jobs that ask for the same resources get the same placement, and the same devices and pinned memory until one needs
/// more. The placement has to be kept with them: what they hold no longer counts as free.
class Workshop : public Venue {
 public:
  Placement place(Communicator& processes, const ResourceRequest& request) override;

  /// From now on, keeps the budgets of `reserve` out of those that are asked for as in `shared`.
  void set_aside(const ResourceRequest& shared, const Resources& reserve);

  /// Frees everything, so that the next job looks at the machine again.
  void clear();

 protected:
  MachineProbe probe_{inspect_process, list_gpus, free_gpu_bytes, why_no_nccl};

 private:
  void leave_out_reserve(const ResourceRequest& request);

  ResourceRequest shared_;
  Resources reserve_;
  std::optional<ResourceRequest> request_;  ///< that placement_ answers, without its scratch
  Placement placement_;
};

}  // namespace eigenstream
