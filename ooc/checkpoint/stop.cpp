// A run goes on only while there is time for another step, a checkpoint after it, and the exit.
#include "ooc/checkpoint/stop.hpp"

#include <algorithm>

#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

/// A shared file system's rate varies, and so does the length of steps.
constexpr double write_safety = 2;
constexpr double step_safety = 1.5;

/// For the report, MPI_Finalize and the launcher's own start: this part of the time allowed, up to the longest.
constexpr double exit_fraction = 0.05;
constexpr std::chrono::duration<double> longest_exit_margin = std::chrono::minutes(1);

/// The time of a smaller checkpoint is latency, and says little about the rate.
constexpr Index smallest_rate_sample = 16 * mebibyte;

}  // namespace

StopPolicy::StopPolicy(Communicator& workers, StopOptions options, double write_rate)
    : workers_(workers),
      options_(std::move(options)),
      write_rate_(write_rate),
      last_save_(options_.now()),
      step_start_(last_save_) {
  if (options_.deadline) {
    exit_margin_ = std::clamp<Seconds>((*options_.deadline - last_save_) * exit_fraction, {}, longest_exit_margin);
  }
}

void StopPolicy::begin_steps(double seconds) {
  step_start_ = options_.now();
  longest_step_ = std::max(longest_step_, Seconds(seconds));
}

void StopPolicy::end_step() { begin_steps(Seconds(options_.now() - step_start_).count()); }

NextMove StopPolicy::decide(Index unsaved_bytes) {
  end_step();
  const auto now = step_start_;
  NextMove move = now - last_save_ >= options_.checkpoint_every ? NextMove::save : NextMove::proceed;
  if (options_.deadline) {
    const Seconds transfer(write_rate_ > 0 ? static_cast<double>(unsaved_bytes) / write_rate_ : 0);
    const Seconds writing = write_safety * (save_overhead_ + transfer);
    // A checkpoint on the timer comes on top of the one that ends the run.
    const int checkpoints = move == NextMove::save ? 2 : 1;
    if (*options_.deadline - now < (step_safety * longest_step_) + (checkpoints * writing) + exit_margin_) {
      move = NextMove::stop_for_time;
    }
  }
  if (options_.signal != nullptr && *options_.signal != 0) move = NextMove::stop_for_signal;
  return static_cast<NextMove>(static_cast<int>(workers_.max(static_cast<int>(move))));
}

void StopPolicy::saving() { end_step(); }

void StopPolicy::saved(Index bytes) {
  last_save_ = options_.now();
  const Seconds elapsed = last_save_ - step_start_;
  step_start_ = last_save_;
  if (bytes >= smallest_rate_sample || write_rate_ == 0) {
    write_rate_ = static_cast<double>(bytes) / elapsed.count();
  } else {
    save_overhead_ = elapsed;
  }
}

}  // namespace eigenstream
