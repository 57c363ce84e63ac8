// From --checkpoint-every, --time-limit, Slurm's environment and signals to the rules for when a run stops.
#pragma once

#include <array>
#include <csignal>

#include "jobs/command/arguments.hpp"
#include "ooc/checkpoint/stop.hpp"

namespace eigenstream {

/// The time limit counts from the program's start.
StopOptions stop_options(const Arguments& arguments);

/// Whether a run that is planned to take `seconds` may well meet its timer or its time limit.
bool expects_checkpoint(const StopOptions& stop, double seconds);

/// For main(): a scheduler's warning must not kill a program that is still starting.
void catch_warning_signal();

/// While it lives, SIGTERM and the first SIGINT ask for a checkpoint too. Work that cannot write one leaves them fatal.
class GracefulSignals {
 public:
  GracefulSignals();
  ~GracefulSignals();
  GracefulSignals(const GracefulSignals&) = delete;
  GracefulSignals& operator=(const GracefulSignals&) = delete;

 private:
  struct sigaction before_terminate_{};
  struct sigaction before_interrupt_{};
};

/// The number of the signal that was caught, or 0.
const std::atomic<int>& stop_signal();

}  // namespace eigenstream
