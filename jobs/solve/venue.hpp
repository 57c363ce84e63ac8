// Where a job gets its devices and budgets: afresh, or from a workshop that keeps them warm from job to job.
#pragma once

#include <deque>

#include "mpi/claim.hpp"
#include "ooc/device/equipment.hpp"

namespace eigenstream {

/// This one serves a single job.
class Venue {
 public:
  virtual ~Venue() = default;

  /// Collective.
  virtual Placement place(Communicator& processes, const ResourceRequest& request) {
    return place_workers(processes, request);
  }

  /// Collective. Plans, takes the device memory that the plan needs, and makes that the budget of the placement's
  /// workers. `waiting` is called now and then while the card is too full, and may throw to end the job.
  void equip(
      Communicator& processes, Placement& placement, const PlanForBudget& plan,
      const std::function<void()>& waiting = [] {});

  /// Of a worker that has been equipped.
  virtual Equipment* equipment(int local_index) { return &equipment_.at(local_index); }

 protected:
  void free_equipment() { equipment_.clear(); }

 private:
  std::deque<Equipment> equipment_;
};

/// Jobs that ask for the same resources get the same placement, and the same devices and pinned memory until one needs
/// more. The placement has to be kept with them: what they hold no longer counts as free.
class Workshop final : public Venue {
 public:
  Placement place(Communicator& processes, const ResourceRequest& request) override;

  /// From now on, keeps the budgets of `reserve` out of those that are asked for as in `shared`.
  void set_aside(const ResourceRequest& shared, const Resources& reserve);

  /// Frees everything, so that the next job looks at the machine again.
  void clear();

 private:
  void leave_out_reserve(const ResourceRequest& request);

  ResourceRequest shared_;
  Resources reserve_;
  std::optional<ResourceRequest> request_;  ///< that placement_ answers, without its scratch
  Placement placement_;
};

}  // namespace eigenstream
