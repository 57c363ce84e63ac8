#include "jobs/command/stopping.hpp"

#include <cstdlib>

#include "jobs/solve/values.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

using Seconds = std::chrono::duration<double>;

/// The plan is an estimate, and a run may take this many times as long.
constexpr double plan_tolerance = 2;

const auto program_start = StopOptions::Clock::now();
std::atomic<int> caught_signal = 0;

struct sigaction catch_signal(int number, int flags = 0) {
  struct sigaction action{};
  struct sigaction before{};
  action.sa_handler = [](int received) { caught_signal = received; };
  action.sa_flags = SA_RESTART | flags;
  if (sigaction(number, &action, &before) != 0) throw machine_error("cannot install a signal handler");
  return before;
}

/// Slurm sets the variable from version 23.02 on, once. A time that has passed means that the job was extended.
std::optional<Seconds> time_left_in_slurm_job() {
  const char* const text = std::getenv("SLURM_JOB_END_TIME");
  if (text == nullptr) return std::nullopt;
  const Seconds left = Seconds(std::strtod(text, nullptr)) - std::chrono::system_clock::now().time_since_epoch();
  return left > Seconds(0) && left < std::chrono::years(10) ? std::optional(left) : std::nullopt;
}

}  // namespace

StopOptions stop_options(const Arguments& arguments) {
  const std::string every = arguments.text("checkpoint-every");
  StopOptions stop{.checkpoint_every = Seconds(parse_period(every)), .signal = &caught_signal};
  const auto ticks = [](Seconds time) { return std::chrono::duration_cast<StopOptions::Clock::duration>(time); };
  if (arguments.has("time-limit")) {
    stop.deadline = program_start + ticks(Seconds(parse_duration(arguments.text("time-limit"))));
  } else if (const auto left = time_left_in_slurm_job()) {
    stop.deadline = stop.now() + ticks(*left);
  }
  return stop;
}

bool expects_checkpoint(const StopOptions& stop, double seconds) {
  const Seconds longest(plan_tolerance * seconds);
  return longest > stop.checkpoint_every || (stop.deadline && longest > *stop.deadline - stop.now());
}

void catch_warning_signal() { catch_signal(SIGUSR1); }

GracefulSignals::GracefulSignals()
    : before_terminate_(catch_signal(SIGTERM)),
      before_interrupt_(catch_signal(SIGINT, static_cast<int>(SA_RESETHAND))) {}

GracefulSignals::~GracefulSignals() {
  sigaction(SIGTERM, &before_terminate_, nullptr);
  sigaction(SIGINT, &before_interrupt_, nullptr);
}

const std::atomic<int>& stop_signal() { return caught_signal; }

}  // namespace eigenstream
