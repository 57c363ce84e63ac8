#include "jobs/solve/venue.hpp"

#include <fmt/core.h>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream {

void Venue::equip(Communicator& processes, Placement& placement, const PlanForBudget& plan, const Patience& patience) {
  const int workers = narrow(placement.workers.size());
  equipment_.resize(workers);
  const auto equip_one = [&](int local_index, Index bytes) {
    placement.workers[local_index].device_bytes = bytes;
    prepare(local_index, placement.workers[local_index]);
  };
  const auto release_all = [&] {
    for (int i = 0; i < workers; ++i) release(i);
  };
  const Index bytes = claim_devices(processes, placement,
                                    {.plan = plan,
                                     .equip = equip_one,
                                     .release = release_all,
                                     .held = equipment(0)->device_bytes(),
                                     .patience = patience.seconds,
                                     .waiting = patience.waiting});
  // The card may have emptied since it was measured.
  placement.smallest.device_bytes = std::max(placement.smallest.device_bytes, bytes);
}

void Venue::with_engine(int local_index, const Resources& worker, Communicator& team, Observer& observer,
                        const std::function<void(Context&)>& work) {
  Context context(worker, team, observer, equipment(local_index));
  // All workers learn of a failure before any closes its link, which may wait for the others.
  together(team, [&] { work(context); });
}

void Venue::free_equipment() {
  for (int i = 0; i < std::ssize(equipment_); ++i) release(i);
  equipment_.clear();
}

Placement Workshop::place(Communicator& processes, const ResourceRequest& request) {
  ResourceRequest wanted = request;
  wanted.scratch.clear();
  // A request that one rank alone has changed makes all of them place their workers again.
  if (processes.max(request_ != wanted ? 1 : 0) > 0) {
    clear();
    placement_ = place_workers(processes, wanted, probe_);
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
