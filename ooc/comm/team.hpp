// The workers of all processes as one communicator, a thread each, and small collectives built on any communicator.
#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <vector>

#include "ooc/comm/communicator.hpp"

namespace eigenstream {

using TeamWork = std::function<void(Communicator& workers, int local_index)>;

/// Collective. Runs `work` on `local_workers` threads, a number that may differ between processes. Workers are numbered
/// process by process. Local worker 0 runs on the calling thread, the only one that touches `processes`; with one
/// worker in every process, `workers` is `processes` itself. An exception on any worker is thrown on every process.
void run_team(Communicator& processes, int local_workers, const TeamWork& work);

/// Collective. Runs `work`, which may differ between ranks, and returns on all of them or throws on all of them.
void together(Communicator& ranks, const std::function<void()>& work);

/// Collective. Every rank's values, in the order of the ranks.
template <class T>
  requires std::is_trivially_copyable_v<T>
std::vector<std::vector<T>> all_gather(Communicator& ranks, const std::vector<T>& mine) {
  std::vector<std::vector<T>> all(ranks.size());
  all[ranks.rank()] = mine;
  for (int root = 0; root < ranks.size(); ++root) ranks.broadcast(all[root], root);
  return all;
}

/// into ← into ⊕ from. A maximum keeps NaN, so that a failed check on one rank cannot vanish.
template <std::floating_point R>
void combine(std::span<R> into, std::span<const R> from, Reduction reduction) {
  if (reduction == Reduction::sum) {
    for (std::size_t i = 0; i < into.size(); ++i) into[i] += from[i];
    return;
  }
  for (std::size_t i = 0; i < into.size(); ++i) {
    if (from[i] > into[i] || std::isnan(from[i])) into[i] = from[i];
  }
}

/// What a rank is about to do. Ranks compare it first, so that a mismatch is an error and not a hang or an overrun.
struct CollectiveCall {
  enum class Kind : std::uint8_t { barrier, broadcast, reduce_float, reduce_double, deliver };
  Kind kind = Kind::barrier;
  int argument = 0;  ///< the root or the reduction
  std::size_t bytes = 0;

  template <std::floating_point R>
  static CollectiveCall of(std::span<R> values, Reduction reduction) {
    return {std::same_as<R, float> ? Kind::reduce_float : Kind::reduce_double, static_cast<int>(reduction),
            values.size_bytes()};
  }
  static std::exception_ptr mismatch();
  bool operator==(const CollectiveCall&) const = default;
};

}  // namespace eigenstream
