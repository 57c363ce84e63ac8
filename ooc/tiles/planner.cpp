#include "ooc/tiles/planner.hpp"

#include <limits>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace eigenstream {
namespace {

constexpr Index never = std::numeric_limits<Index>::max();

void evict(SweepPlan& plan, Range positions) {
  auto& tiles = plan.residency.tiles;
  for (Index i = positions.begin; i < positions.end; ++i) {
    if (tiles[i].dirty) plan.steps.push_back({Step::Kind::store, tiles[i].tile, tiles[i].place});
    plan.steps.push_back({Step::Kind::drop, tiles[i].tile, tiles[i].place});
  }
  tiles.erase(tiles.begin() + positions.begin, tiles.begin() + positions.end);
}

class Planner {
 public:
  Planner(std::span<const std::vector<TileUse>> tasks, Residency residency, std::span<const TileId> next, Range cache)
      : plan_{{}, std::move(residency)}, cache_(cache) {
    Index time = std::ssize(tasks) + std::ssize(next);
    for (auto tile = next.rbegin(); tile != next.rend(); ++tile) uses_[*tile].push_back(--time);
    for (auto task = tasks.rbegin(); task != tasks.rend(); ++task) {
      --time;
      for (const TileUse& use : *task) uses_[use.tile].push_back(time);
    }
  }

  void add(Index index, const std::vector<TileUse>& task) {
    ++plan_.residency.clock;
    if (!bring(task)) {
      // The task's own tiles lie where they leave no gap for the rest: start again from an empty cache.
      evict(plan_, {0, std::ssize(tiles())});
      if (!bring(task)) throw std::logic_error("a task's tiles do not fit the device");
    }
    plan_.steps.push_back({Step::Kind::run, index, {}});
    for (const TileUse& use : task) {
      Resident& resident = *find(use.tile);
      resident.dirty |= use.access != Access::read;
      if (use.passing && std::exchange(resident.dirty, false)) {
        plan_.steps.push_back({Step::Kind::store, use.tile, resident.place});
      }
      uses_[use.tile].pop_back();
    }
  }

  SweepPlan finish() { return std::move(plan_); }

 private:
  /// Evicting the residents at `positions` opens a gap that ends at `end`.
  struct Gap {
    Range positions;
    Index end = 0;
    std::tuple<Index, Index, Index> cost;  ///< how recently used, how soon needed, how many bytes
  };

  std::vector<Resident>& tiles() { return plan_.residency.tiles; }

  Resident* find(TileId tile) {
    const auto found = std::ranges::find(tiles(), tile, &Resident::tile);
    return found == tiles().end() ? nullptr : &*found;
  }

  Index next_use(TileId tile) const {
    const auto found = uses_.find(tile);
    return found == uses_.end() || found->second.empty() ? never : found->second.back();
  }

  bool bring(const std::vector<TileUse>& task) {
    const Index now = plan_.residency.clock;
    for (const TileUse& use : task) {
      if (Resident* resident = find(use.tile)) resident->last_use = now;
    }
    for (const TileUse& use : task) {
      if (find(use.tile) != nullptr) continue;
      const auto gap = cheapest_gap(use.bytes);
      if (!gap) return false;
      evict(plan_, gap->positions);
      const Range place{gap->end - use.bytes, gap->end};
      tiles().insert(tiles().begin() + gap->positions.begin, {use.tile, place, false, now});
      plan_.steps.push_back({Step::Kind::place, use.tile, place});
      if (use.access != Access::overwrite) plan_.steps.push_back({Step::Kind::load, use.tile, place});
    }
    return true;
  }

  /// Ties go to the highest address, since workspaces grow from the lowest.
  std::optional<Gap> cheapest_gap(Index bytes) {
    const auto& all = tiles();
    const Index count = std::ssize(all);
    std::optional<Gap> best;
    for (Index last = count; last >= 0; --last) {
      Gap gap{{last, last}, last == count ? cache_.end : all[last].place.begin, {0, -never, 0}};
      auto& [recency, urgency, evicted] = gap.cost;
      Index& first = gap.positions.begin;
      const auto room = [&] { return gap.end - (first == 0 ? cache_.begin : all[first - 1].place.end); };
      while (room() < bytes && first > 0) {
        const Resident& victim = all[--first];
        recency = std::max(recency, tiles_in_flight - (plan_.residency.clock - victim.last_use));
        urgency = std::max(urgency, -next_use(victim.tile));
        evicted += victim.place.size();
      }
      const bool evicts_own_tile = recency == tiles_in_flight;
      if (room() >= bytes && !evicts_own_tile && (!best || gap.cost < best->cost)) best = gap;
      if (best && best->positions.empty()) break;
    }
    return best;
  }

  SweepPlan plan_;
  Range cache_;
  std::unordered_map<TileId, std::vector<Index>> uses_;  ///< each tile's coming uses, soonest last
};

}  // namespace

SweepPlan plan_sweep(std::span<const std::vector<TileUse>> tasks, Residency residency, std::span<const TileId> next,
                     Range cache) {
  Planner planner(tasks, std::move(residency), next, cache);
  for (Index index = 0; index < std::ssize(tasks); ++index) planner.add(index, tasks[index]);
  return planner.finish();
}

SweepPlan plan_eviction(Residency residency, Range bytes) {
  SweepPlan plan{{}, std::move(residency)};
  for (Index i = std::ssize(plan.residency.tiles) - 1; i >= 0; --i) {
    if (!intersect(plan.residency.tiles[i].place, bytes).empty()) evict(plan, {i, i + 1});
  }
  return plan;
}

}  // namespace eigenstream
