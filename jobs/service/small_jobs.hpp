// Runs a server's small jobs while a large one has its turn: on a thread and queues of their own on rank 0's first
// device, in a part of its budgets that is reserved for them.
#pragma once

#include <set>
#include <stop_token>

#include "jobs/service/backlog.hpp"
#include "jobs/solve/venue.hpp"

namespace eigenstream {

/// What --reserve takes from a server's worker. Its budgets are 0 for `none`.
Resources reserve_of(const Arguments& server, const Placement& placement);

class SmallJobs final : private Venue {
 public:
  /// Allocates the reserve at once, before a large job can take it.
  SmallJobs(Backlog& backlog, const Arguments& server, const Resources& reserve, std::string device_name);

  /// The body of a thread that has the backlog to itself while job `large` runs. It finishes the job that it has begun.
  void serve_beside(Index large, const std::stop_token& stop) noexcept;

 private:
  /// What a job touches, each in one spelling.
  struct Places {
    std::string output;
    std::vector<std::string> inputs;
  };

  Placement place(Communicator& processes, const ResourceRequest& request) override;
  Equipment* equipment(int /*local_index*/) override { return &reserved_; }

  std::optional<Index> choose(Index large);
  const Places& places_of(Index id);
  bool depend(Index first, Index second);
  bool is_small(Index id);
  void run(Index id);

  Backlog& backlog_;
  const Arguments& server_;
  Resources reserve_;
  std::string device_name_;
  Equipment reserved_;
  std::set<Index> passed_over_;  ///< they wait for their own turns
  std::map<Index, Places> places_;
};

}  // namespace eigenstream
