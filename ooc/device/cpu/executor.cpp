#include "ooc/device/cpu/executor.hpp"

#include <omp.h>

#include <condition_variable>
#include <deque>
#include <random>
#include <thread>

namespace eigenstream::cpu {
namespace {

class Lanes {
 public:
  void push(Lane lane, Operation operation) {
    at(lane).pending.push_back(std::move(operation));
    ++at(lane).pushed;
  }
  /// Whether the lane's last operation is its only unfinished one.
  bool alone(Lane lane) { return at(lane).pushed == at(lane).finished + 1; }
  bool passed(Position position) { return at(position.lane).finished >= position.count; }
  bool runnable(Lane lane) { return !at(lane).pending.empty() && passed(at(lane).pending.front().after); }
  void finish(Lane lane) { ++at(lane).finished; }

  std::function<void()> pop(Lane lane) {
    auto work = std::move(at(lane).pending.front().work);
    at(lane).pending.pop_front();
    return work;
  }

 private:
  struct State {
    std::deque<Operation> pending;
    Index pushed = 0;
    Index finished = 0;
  };
  State& at(Lane lane) { return states_.at(static_cast<std::size_t>(lane)); }

  std::array<State, all_lanes.size()> states_;
};

class ThreadedExecutor final : public Executor {
 public:
  explicit ThreadedExecutor(int threads) : one_core_(threads == 1) {
    for (const Lane lane : all_lanes) threads_.emplace_back([this, lane, threads] { serve(lane, threads); });
  }

  ~ThreadedExecutor() override {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    for (auto& wakeup : wakeups_) wakeup.notify_one();
  }

  void push(Lane lane, Operation operation) override {
    std::unique_lock lock(mutex_);
    lanes_.push(lane, std::move(operation));
    // One core can overlap nothing with these lanes' work, and waking their threads would delay every exchange.
    const bool here = one_core_ && (lane == Lane::compute || lane == Lane::network);
    if (here && lanes_.alone(lane) && lanes_.runnable(lane)) return run_next(lane, lock);
    wake(lane);
  }

  bool passed(Position position) override {
    const std::scoped_lock lock(mutex_);
    return lanes_.passed(position);
  }

  void wait(Position position) override {
    std::unique_lock lock(mutex_);
    awaited_ = position;
    host_wakeup_.wait(lock, [&] { return lanes_.passed(position); });
    failure_.rethrow();
  }

 private:
  void wake(Lane lane) {
    if (lanes_.runnable(lane)) wakeups_.at(static_cast<std::size_t>(lane)).notify_one();
  }

  void serve(Lane lane, int threads) {
    omp_set_num_threads(threads);
    std::unique_lock lock(mutex_);
    while (true) {
      wakeups_.at(static_cast<std::size_t>(lane)).wait(lock, [&] { return stopping_ || lanes_.runnable(lane); });
      if (stopping_) return;
      run_next(lane, lock);
    }
  }

  void run_next(Lane lane, std::unique_lock<std::mutex>& lock) {
    if (const auto work = lanes_.pop(lane)) {
      lock.unlock();
      failure_.guard(work);
      lock.lock();
    }
    lanes_.finish(lane);
    // Waking only those that can go on keeps idle threads off the cores that the kernels use.
    for (const Lane other : all_lanes) wake(other);
    if (lanes_.passed(awaited_)) host_wakeup_.notify_one();
  }

  bool one_core_;
  std::mutex mutex_;
  Lanes lanes_;
  std::array<std::condition_variable, all_lanes.size()> wakeups_;
  std::condition_variable host_wakeup_;
  Position awaited_;
  bool stopping_ = false;
  FirstFailure failure_;
  std::vector<std::jthread> threads_;
};

class SerialExecutor final : public Executor {
 public:
  void push(Lane /*lane*/, Operation operation) override {
    if (operation.work) failure_.guard(operation.work);
  }
  bool passed(Position /*position*/) override { return true; }
  void wait(Position /*position*/) override { failure_.rethrow(); }

 private:
  FirstFailure failure_;
};

class ShufflingExecutor final : public Executor {
 public:
  explicit ShufflingExecutor(std::uint64_t seed) : random_(seed) {}

  void push(Lane lane, Operation operation) override { lanes_.push(lane, std::move(operation)); }
  bool passed(Position position) override { return lanes_.passed(position); }

  void wait(Position position) override {
    // Bursts of very different lengths let one lane get far ahead of the others.
    constexpr unsigned burst_bits = 10;
    while (!lanes_.passed(position)) {
      const Lane lane = all_lanes.at(random_() % all_lanes.size());
      for (auto burst = 1U << (random_() % burst_bits); burst > 0 && lanes_.runnable(lane); --burst) {
        if (const auto work = lanes_.pop(lane)) failure_.guard(work);
        lanes_.finish(lane);
      }
    }
    failure_.rethrow();
  }

 private:
  Lanes lanes_;
  std::mt19937_64 random_;
  FirstFailure failure_;
};

}  // namespace

std::unique_ptr<Executor> make_threaded_executor(int threads) { return std::make_unique<ThreadedExecutor>(threads); }

std::unique_ptr<Executor> make_serial_executor() { return std::make_unique<SerialExecutor>(); }

std::unique_ptr<Executor> make_shuffling_executor(std::uint64_t seed) {
  return std::make_unique<ShufflingExecutor>(seed);
}

}  // namespace eigenstream::cpu
