// From a job's operands and options to its recipe, and from the budgets to the size of its chunks. All is pure.
#pragma once

#include "batch/dense/core/chunk.hpp"
#include "batch/port.hpp"

namespace eigenstream::batch {

/// The order of a job's ports. Those that it lacks have no entries.
enum PortIndex : std::uint8_t { port_a, port_b, port_left, port_values, port_right };

struct Work {
  core::Recipe recipe;
  std::vector<Port> ports;  ///< the outputs are still to be filled in
};

/// Throws a usage error for operands and options that do not go together.
Work describe_work(Problem problem, const Input& a, const Input& b, const Options& options, DeviceKind kind);

struct Pace {
  Index items = 0;  ///< in a chunk
  Index kernel_bytes = 0;
  Index chunks = 1;  ///< that are on the device at once
  Index device_bytes = 0;
};

/// For `count` items in `room` bytes of the arena. Throws a usage error if one does not fit.
Pace choose_pace(const Work& work, const Resources& resources, Index room, Index count);

/// A chunk's kernels leave a record for the host: a tally, and then a status for each item.
constexpr Index record_bytes(Index items) { return round_up(Index{sizeof(core::Tally)} + items, sizeof(float)); }

}  // namespace eigenstream::batch
