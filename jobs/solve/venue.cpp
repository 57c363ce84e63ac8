#include "jobs/solve/venue.hpp"

#include <fmt/core.h>

#include "jobs/command/stopping.hpp"
#include "jobs/report/console.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

constexpr int minutes_to_wait_for_room = 10;

}  // namespace

void Venue::equip(Communicator& processes, Placement& placement, const PlanForBudget& plan,
                  const std::function<void()>& waiting) {
  const int workers = narrow(placement.workers.size());
  equipment_.resize(workers);
  const auto prepare = [&](int local_index, Index bytes) {
    placement.workers[local_index].device_bytes = bytes;
    equipment(local_index)->prepare(placement.workers[local_index]);
  };
  const auto release = [&] {
    for (int i = 0; i < workers; ++i) equipment(i)->release();
  };
  const auto wait = [&, announce = processes.rank() == 0](Index room) mutable {
    if (std::exchange(announce, false)) {
      log_line(fmt::format("other jobs leave {} of the GPU, so this one waits for more, for up to {} minutes",
                           format_bytes(room), minutes_to_wait_for_room));
    }
    if (stop_signal() != 0) {
      throw Error(ExitCode::interrupted, "stopped by a signal before the work began", "run the same command again");
    }
    waiting();
  };
  const Index bytes = claim_devices(processes, placement,
                                    {.plan = plan,
                                     .equip = prepare,
                                     .release = release,
                                     .held = equipment(0)->device_bytes(),
                                     .patience = 60.0 * minutes_to_wait_for_room,
                                     .waiting = wait});
  // The card may have emptied since it was measured.
  placement.smallest.device_bytes = std::max(placement.smallest.device_bytes, bytes);
}

Placement Workshop::place(Communicator& processes, const ResourceRequest& request) {
  ResourceRequest wanted = request;
  wanted.scratch.clear();
  if (request_ != wanted) {
    clear();
    placement_ = place_workers(processes, wanted);
    leave_out_reserve(wanted);
    request_ = wanted;
  }
  Placement placement = placement_;
  placement.smallest.scratch = request.scratch;
  for (Resources& worker : placement.workers) worker.scratch = request.scratch;
  return placement;
}

void Workshop::set_aside(const ResourceRequest& shared, const Resources& reserve) {
  clear();
  shared_ = shared;
  reserve_ = reserve;
}

void Workshop::clear() {
  request_.reset();
  free_equipment();
}

/// All workers follow one plan, so what one of them gives up, none can use.
void Workshop::leave_out_reserve(const ResourceRequest& request) {
  Resources& smallest = placement_.smallest;
  const bool same_device = request.device_bytes == shared_.device_bytes && smallest.kind == reserve_.kind;
  const Index device = same_device ? std::min(reserve_.device_bytes, smallest.device_bytes / 2) : 0;
  const Index host =
      request.host_bytes == shared_.host_bytes ? std::min(reserve_.host_bytes, smallest.host_bytes / 2) : 0;
  const auto lessen = [&](Resources& worker) {
    worker.device_bytes -= device;
    worker.host_bytes -= host;
  };
  lessen(smallest);
  placement_.uncrowded_device_bytes -= device;
  std::ranges::for_each(placement_.workers, lessen);
  if (device + host == 0) return;
  placement_.notes.push_back(
      fmt::format("of that, --reserve keeps {} of device memory and {} of host memory for small jobs",
                  format_bytes(device), format_bytes(host)));
}

}  // namespace eigenstream
