// The --trace option: keeps each worker's spans, and writes them all in the Trace Event Format, which Perfetto opens.
#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "ooc/comm/communicator.hpp"
#include "ooc/core/observer.hpp"

namespace eigenstream {

/// A span in a form that can be sent between ranks.
struct TracedSpan {
  std::array<char, 39> name{};  ///< ends in a null
  Track track = Track::stages;
  Index begin = 0;  ///< nanoseconds since the worker started
  Index end = 0;
  Index bytes = 0;
};

/// Passes the stages on to another observer. Workers make theirs at the same moment, which is their common zero.
class Tracer final : public Observer {
 public:
  /// With no `spans` it traces nothing.
  Tracer(Observer& inner, std::vector<TracedSpan>* spans) : inner_(inner), spans_(spans) {}

  void stage_started(const std::string& stage) override { inner_.stage_started(stage); }
  void stage_finished(const std::string& stage, double seconds) override { inner_.stage_finished(stage, seconds); }
  void advanced(const std::string& stage, double fraction) override { inner_.advanced(stage, fraction); }
  bool traces() const override { return spans_ != nullptr; }
  void traced(const Span& span) noexcept override;

 private:
  Observer& inner_;
  std::vector<TracedSpan>* spans_;
  std::chrono::steady_clock::time_point zero_ = std::chrono::steady_clock::now();
};

/// Collective. `workers` are this process's. A file that cannot be written costs a warning, and not the result.
void write_trace(Communicator& processes, std::vector<std::vector<TracedSpan>> workers,
                 const std::filesystem::path& file);

}  // namespace eigenstream
