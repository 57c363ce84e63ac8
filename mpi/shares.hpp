// The arithmetic of sharing a node among ranks. Pure functions.
#pragma once

#include <optional>
#include <span>

#include "mpi/node.hpp"
#include "ooc/core/resources.hpp"
#include "ooc/core/view.hpp"

namespace eigenstream {

/// The cards of rank `place` among `ranks` that see the same `cards`: consecutive ones, or one shared with neighbours.
Range share_of_cards(int cards, int ranks, int place);

/// The largest arena for one of the `workers` on a card.
Index share_of_card_memory(Index free_bytes, int workers);

/// What a job must find free on a card once it has its arena, if it left `spare` bytes of its share.
Index card_headroom(Index spare);

/// The threads for `self`, one of the `neighbours` on its node. A core in several masks counts in part for each.
int share_of_cores(const ProcessFacts& self, std::span<const ProcessFacts> neighbours);

/// The RAM that `self` can give to matrix data.
Index share_of_memory(const ProcessFacts& self, std::span<const ProcessFacts> neighbours);

/// The address space that `self` can give to matrix data, on a device or on the host, beside these threads.
Index share_of_address_space(const ProcessFacts& self, int threads);

/// The cores of the node that the launcher's binding keeps from every rank.
int idle_cores(std::span<const ProcessFacts> neighbours);

struct CpuBudgets {
  Index device_bytes = 0;  ///< per worker
  Index host_bytes = 0;    ///< per rank
};

/// On the CPU both budgets come out of `memory`. One that is not given takes what the other leaves.
CpuBudgets divide_cpu_memory(Index memory, int workers, std::optional<Index> device_bytes,
                             std::optional<Index> host_bytes);

}  // namespace eigenstream
