// What a run tells its caller while it works, and what it has used.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

struct Usage {
  Index device_peak = 0;
  Index host_peak = 0;
  Index to_device = 0;
  Index from_device = 0;
  Index disk_read = 0;
  Index disk_written = 0;
  Index network = 0;  ///< received from other workers' devices
};

/// The rows of a worker's timeline: its thread's two, then its device's queues.
enum class Track : std::uint8_t { stages, host, compute, upload, download, disk, network };

struct Span {
  Track track = Track::stages;
  std::string name;
  std::chrono::steady_clock::time_point begin;
  std::chrono::steady_clock::time_point end;
  Index bytes = 0;  ///< moved, if any
};

/// Called on the worker's own thread. The default ignores everything.
/// To cancel a solve, throw an Error from a stage's three calls on any worker: `together` passes it to the others.
class Observer {
 public:
  virtual ~Observer() = default;

  /// Stages carry the names of the plan's estimates. Those that make vectors start again for every slab.
  virtual void stage_started(const std::string& /*stage*/) {}
  virtual void stage_finished(const std::string& /*stage*/, double /*seconds*/) {}

  /// Another `fraction` of the stage's whole work, over all slabs, has finished on the device.
  virtual void advanced(const std::string& /*stage*/, double /*fraction*/) {}

  /// Asked once, as the Context is made. Spans then arrive in no particular order, the last as it is destroyed.
  virtual bool traces() const { return false; }
  virtual void traced(const Span& /*span*/) noexcept {}
};

}  // namespace eigenstream
