#include "ooc/checkpoint/pause.hpp"

#include <fmt/core.h>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

Error interruption(NextMove reason, const std::string& place) {
  return {ExitCode::interrupted,
          fmt::format("stopped {}, with a checkpoint at {}",
                      reason == NextMove::stop_for_signal ? "by a signal" : "ahead of the time limit", place),
          "run the same command again to resume"};
}

class InterruptibleSource final : public Source {
 public:
  InterruptibleSource(const Source& source, const std::atomic<int>& signal) : source_(source), signal_(signal) {}
  const MatrixInfo& info() const override { return source_.info(); }
  Grain grain(Range rows, Range cols) const override { return source_.grain(rows, cols); }
  void read(Index row, Index col, AnyView block) const override { unless_signalled().read(row, col, block); }
  void read_adjoint(Index row, Index col, AnyView block) const override {
    unless_signalled().read_adjoint(row, col, block);
  }

  const Source& source() const { return source_; }

 private:
  const Source& unless_signalled() const {
    if (signal_ != 0) throw interruption(NextMove::stop_for_signal, {});
    return source_;
  }

  const Source& source_;
  const std::atomic<int>& signal_;
};

/// Before a deadline that is far off, a checkpoint on the timer will have measured the rate better.
double first_write_rate(Communicator& workers, CheckpointStore& store, const StopOptions& stop) {
  const bool pressed = stop.deadline && *stop.deadline - stop.now() < 2 * stop.checkpoint_every;
  return workers.max(pressed ? 1 : 0) > 0 ? store.measure_write_rate() : 0;
}

}  // namespace

const Source& uninterrupted(const Source& input) {
  const auto* wrapper = dynamic_cast<const InterruptibleSource*>(&input);
  return wrapper != nullptr ? wrapper->source() : input;
}

Pauser::Pauser(Communicator& workers, CheckpointStore& store, const StopOptions& stop, Log log)
    : workers_(workers),
      store_(store),
      signal_(stop.signal),
      log_(std::move(log)),
      policy_(workers, stop, first_write_rate(workers, store, stop)) {}

void Pauser::pause(const Pause& state) {
  const NextMove move = policy_.decide(state.unsaved_bytes);
  if (move == NextMove::proceed) return;
  commit(state);
  if (move != NextMove::save) throw interruption(move, state.place);
}

void Pauser::commit(const Pause& state) {
  if (!state.save) return;
  const auto start = std::chrono::steady_clock::now();
  policy_.saving();
  state.save();
  policy_.saved(store_.commit(state.numbers));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (workers_.rank() == 0) log_(fmt::format("checkpoint at {} ({:.1f} s)", state.place, elapsed.count()));
}

void Pauser::read_input(const Source& input, const Pause& state, const std::function<void(const Source&)>& work) {
  if (signal_ == nullptr) return work(input);
  try {
    together(workers_, [&] { work(InterruptibleSource(input, *signal_)); });
  } catch (const Error& error) {
    if (error.code() != ExitCode::interrupted || workers_.max(*signal_) == 0) throw;
    commit(state);
    throw interruption(NextMove::stop_for_signal, state.place);
  }
}

}  // namespace eigenstream
