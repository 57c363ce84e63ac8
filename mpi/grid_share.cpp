#include "mpi/grid_share.hpp"

#include <algorithm>
#include <set>

#include "mpi/shares.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

/// The ranks' places on their node and the number of its ranks, or else those among these ranks alone.
std::pair<std::vector<int>, int> places_of(const std::vector<NodePlace>& ranks, bool counts_others) {
  std::vector<int> places;
  for (const NodePlace& place : ranks) {
    if (place.count == ranks.front().count && place.rank < place.count) places.push_back(place.rank);
  }
  if (counts_others && std::set(places.begin(), places.end()).size() == ranks.size()) {
    return {places, ranks.front().count};
  }
  places.clear();
  while (places.size() < ranks.size()) places.push_back(narrow(places.size()));
  return {places, narrow(ranks.size())};
}

Index part_of(Index bytes, double part) { return static_cast<Index>(static_cast<double>(bytes) * part); }

}  // namespace

GridShare GridShare::of(std::span<const GridRank> ranks, Index self) {
  std::vector<NodePlace> all;
  std::vector<NodePlace> peers;  // that see the same cards
  Index own = 0;
  for (const GridRank& rank : ranks) {
    all.push_back(rank.place);
    if (&rank == &ranks[self]) own = std::ssize(peers);
    if (rank.cards == ranks[self].cards) peers.push_back(rank.place);
  }
  const int cards = narrow(ranks[self].cards.size());
  GridShare share{.part = static_cast<double>(all.size()) / places_of(all, true).second, .deals_cards = cards > 0};
  if (cards == 0) return share;

  // Ranks that see different cards have had them dealt by the launcher, and other grids then have others.
  const auto [places, count] = places_of(peers, peers.size() == all.size());
  const Range mine = share_of_cards(cards, count, places[own]);
  for (Index card = mine.begin; card < mine.end; ++card) {
    std::vector<int> users;
    for (int place = 0; place < count; ++place) {
      if (share_of_cards(cards, count, place).contains(card)) users.push_back(place);
    }
    const auto all_users = static_cast<double>(users.size());
    std::erase_if(users, [&places = places](int place) { return std::ranges::count(places, place) == 0; });
    if (users.front() == places[own]) share.cards.push_back({card, static_cast<double>(users.size()) / all_users});
  }
  return share;
}

MachineProbe GridShare::narrowed(const MachineProbe& whole) const {
  MachineProbe probe = whole;
  probe.process = [whole, part = part] {
    ProcessFacts facts = whole.process();
    MemoryAndQuota& limits = facts.limits;
    const double cores = std::max(facts.unbound_cores, narrow(facts.cores.count()));
    limits.available_bytes = part_of(limits.available_bytes, part);
    limits.cgroup_bytes.amount *= part;
    limits.cgroup_cores.amount = std::min(limits.cgroup_cores.amount, cores) * part;
    // The cores that these ranks leave are other ranks', and not idle.
    facts.unbound_cores = 0;
    return facts;
  };
  if (!deals_cards) return probe;
  const GpuList visible = whole.gpus();
  GpuList dealt{.passed_over = visible.passed_over};
  for (const Card& card : cards) {
    GpuInfo& gpu = dealt.gpus.emplace_back(visible.gpus.at(card.index));
    gpu.total_bytes = part_of(gpu.total_bytes, card.part);
  }
  probe.gpus = [dealt] { return dealt; };
  probe.free_gpu_bytes = [whole, dealt](int ordinal) {
    return std::min(whole.free_gpu_bytes(ordinal),
                    std::ranges::find(dealt.gpus, ordinal, &GpuInfo::ordinal)->total_bytes);
  };
  return probe;
}

GridShare share_among_grids(Communicator& grid, const ResourceRequest& request, const MachineProbe& probe) {
  struct Seat {
    std::uint64_t node;
    NodePlace place;
    bool names_cards;
  };
  std::vector<std::size_t> mine;
  if (request.device != DeviceKind::cpu) {
    for (const GpuInfo& card : probe.gpus().gpus) mine.push_back(std::hash<std::string>{}(card.uuid));
  }
  const auto seats = all_gather(grid, std::vector{Seat{node_identity(), find_node_place(), !request.gpus.empty()}});
  const auto seen = all_gather(grid, mine);
  const bool on_gpus = std::ranges::none_of(seen, &std::vector<std::size_t>::empty);
  const bool deals = on_gpus && std::ranges::none_of(seats, [](const auto& seat) { return seat.front().names_cards; });

  std::vector<GridRank> neighbours;
  Index self = 0;
  for (int rank = 0; rank < grid.size(); ++rank) {
    if (seats[rank].front().node != seats[grid.rank()].front().node) continue;
    if (rank == grid.rank()) self = std::ssize(neighbours);
    neighbours.push_back({seats[rank].front().place, deals ? seen[rank] : std::vector<std::size_t>{}});
  }
  GridShare share = GridShare::of(neighbours, self);
  share.on_gpus = on_gpus;
  return share;
}

}  // namespace eigenstream
