// Shares of cards, cores and RAM, with the margins that keep a run clear of the out-of-memory killer.
#include "mpi/shares.hpp"

#include <algorithm>
#include <cmath>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

/// The driver loads kernels on first use, outside the arena, and so after free memory was read.
constexpr Index card_reserve = 768 * mebibyte;
constexpr double card_fraction = 0.98;

/// Jobs that share a card all load their kernels into what is left of it.
constexpr Index crowd_reserve = 2 * gibibyte;

/// Address space that is mapped, though hardly touched. A thread has a buffer of OpenBLAS, which takes 128 MiB and
/// waits for it without end, and a stack and a 64 MiB heap in each team. The queues' threads have the same.
constexpr Index thread_addresses = 288 * mebibyte;
constexpr Index process_addresses = 512 * mebibyte;

/// For code, stacks, MPI's buffers, vectors of length n, and the page cache that reading and writing need.
constexpr Index process_reserve = 128 * mebibyte;
constexpr double memory_fraction = 0.85;

/// A default never falls below this part of the whole, however much a reserve or the other budget takes.
constexpr Index smallest_part = 8;

Index less_reserve(double bytes, double fraction, Index reserve) {
  const auto whole = static_cast<Index>(bytes * fraction);
  return std::max(whole - reserve, whole / smallest_part);
}

double share_of(SharedLimit MemoryAndQuota::* limit, const ProcessFacts& self,
                std::span<const ProcessFacts> neighbours) {
  const auto members = std::ranges::count_if(
      neighbours, [&](const ProcessFacts& other) { return (other.limits.*limit).group == (self.limits.*limit).group; });
  return (self.limits.*limit).amount / static_cast<double>(members);
}

}  // namespace

Range share_of_cards(int cards, int ranks, int place) {
  const Index first = Index{place} * cards / ranks;
  return {first, std::max(first + 1, (Index{place} + 1) * cards / ranks)};
}

Index share_of_card_memory(Index free_bytes, int workers) {
  return less_reserve(static_cast<double>(free_bytes) / workers, card_fraction, card_reserve);
}

Index card_headroom(Index spare) { return std::min(card_reserve + spare, crowd_reserve) - card_reserve / 2; }

int share_of_cores(const ProcessFacts& self, std::span<const ProcessFacts> neighbours) {
  double cores = 0;
  for (std::size_t core = 0; core < self.cores.size(); ++core) {
    if (!self.cores[core]) continue;
    const auto users = std::ranges::count_if(neighbours, [&](const ProcessFacts& other) { return other.cores[core]; });
    cores += 1 / static_cast<double>(users);
  }
  cores = std::min(cores, share_of(&MemoryAndQuota::cgroup_cores, self, neighbours));
  cores = std::min(cores, self.address_bytes / 2 / thread_addresses);
  constexpr double rounding = 1e-6;  // six sixths may add up to just under one
  const int threads = std::max(1, static_cast<int>(cores + rounding));
  return self.thread_limit > 0 ? std::min(threads, self.thread_limit) : threads;
}

Index share_of_memory(const ProcessFacts& self, std::span<const ProcessFacts> neighbours) {
  const double of_node = static_cast<double>(self.limits.available_bytes) / static_cast<double>(neighbours.size());
  const double of_group = share_of(&MemoryAndQuota::cgroup_bytes, self, neighbours);
  return less_reserve(std::min(of_node, of_group), memory_fraction, process_reserve);
}

Index share_of_address_space(const ProcessFacts& self, int threads) {
  constexpr double unlimited = 0x1p60;
  return less_reserve(std::min(self.address_bytes, unlimited), memory_fraction,
                      process_addresses + threads * thread_addresses);
}

int idle_cores(std::span<const ProcessFacts> neighbours) {
  CoreSet used;
  int allowed = 0;
  for (const auto& process : neighbours) {
    used |= process.cores;
    allowed = std::max(allowed, process.unbound_cores);
  }
  return std::max(0, allowed - narrow(used.count()));
}

CpuBudgets divide_cpu_memory(Index memory, int workers, std::optional<Index> device_bytes,
                             std::optional<Index> host_bytes) {
  const auto rest = [&](Index taken) { return std::max(memory - taken, memory / smallest_part); };
  const Index device = device_bytes.value_or(rest(host_bytes.value_or(memory / 2)) / workers);
  return {device, host_bytes.value_or(rest(std::min(device, memory) * workers))};
}

}  // namespace eigenstream
