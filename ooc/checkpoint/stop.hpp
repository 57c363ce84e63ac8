// When to write a checkpoint and when to stop: on a timer, on a signal, and early enough before a time limit.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "ooc/comm/communicator.hpp"

namespace eigenstream {

struct StopOptions {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> checkpoint_every = std::chrono::minutes(30);
  std::optional<Clock::time_point> deadline;
  const std::atomic<int>* signal = nullptr;  ///< a handler stores the signal's number here
  std::function<Clock::time_point()> now = Clock::now;
};

enum class NextMove : std::uint8_t { proceed, save, stop_for_time, stop_for_signal };

/// One per worker. The most urgent reason on any worker decides for all.
class StopPolicy {
 public:
  /// `write_rate`, in bytes a second for this worker, serves until a checkpoint has been timed. It may be 0, for
  /// unknown, when one on the timer comes well before the deadline.
  StopPolicy(Communicator& workers, StopOptions options, double write_rate);

  /// Steps start now, after a time spent otherwise. They are taken to last `seconds` until a longer one is seen.
  void begin_steps(double seconds);

  /// Collective, between two steps of work. A checkpoint written now would take `unsaved_bytes` from this worker.
  NextMove decide(Index unsaved_bytes);

  /// The start and the end of a checkpoint of `bytes` a worker.
  void saving();
  void saved(Index bytes);

 private:
  using Seconds = std::chrono::duration<double>;

  void end_step();

  Communicator& workers_;
  StopOptions options_;
  double write_rate_;
  StopOptions::Clock::time_point last_save_;
  StopOptions::Clock::time_point step_start_;
  Seconds exit_margin_{};
  Seconds longest_step_{};
  Seconds save_overhead_{};
};

}  // namespace eigenstream
