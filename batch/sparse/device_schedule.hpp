// A schedule in a device's memory, and its replay for a chunk of systems there.
#pragma once

#include "batch/sparse/schedule.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream::sparse {

/// A column of each is one system.
struct DeviceSystems {
  AnyConstView values;
  AnyConstView rhs;
  AnyView x;
  double* errors = nullptr;    ///< get the backward error, or infinity for a system to redo
  AnyView work;                ///< in the factors' type, a column for each system that is solved at once
  bool single_values = false;  ///< they were given in single precision, whatever the working type
};

class DeviceSchedule {
 public:
  DeviceSchedule(Layout& layout, const Schedule& schedule);

  void upload(Context& context) const;
  void replay(Queue& queue, const DeviceSystems& systems) const;

 private:
  ScheduleView view_;
  std::vector<std::pair<std::span<const std::byte>, std::span<std::byte>>> copies_;
};

}  // namespace eigenstream::sparse
