// How the threads of a kernel wait for one another's steps, which are far shorter than sleeping and waking would be.
#pragma once

#include <atomic>
#include <thread>

#include "ooc/core/scalar.hpp"

namespace eigenstream::cpu {

/// The steps that one thread has finished.
class alignas(64) StepCount {
 public:
  void publish(Index steps) { steps_.store(steps, std::memory_order_release); }

  void wait_for(Index steps) const {
    constexpr int spins_before_yielding = 4000;
    for (Index spins = 0; steps_.load(std::memory_order_acquire) < steps; ++spins) {
      if (spins > spins_before_yielding) std::this_thread::yield();
    }
  }

 private:
  std::atomic<Index> steps_ = 0;
};

}  // namespace eigenstream::cpu
