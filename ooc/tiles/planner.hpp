// Decides which tiles are on the device, and where. Pure: it moves nothing and knows tiles only by number and size.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ooc/core/view.hpp"

namespace eigenstream {

using TileId = Index;

enum class Access : std::uint8_t { read, overwrite, update };

struct TileUse {
  TileId tile = 0;
  Index bytes = 0;
  Access access = Access::read;
  bool passing = false;  ///< what the task writes to it leaves the device at once
};

struct Resident {
  TileId tile = 0;
  Range place;         ///< bytes of the arena
  bool dirty = false;  ///< newer than its copy off the device
  Index last_use = 0;  ///< on the residency's clock
};

struct Residency {
  std::vector<Resident> tiles;  ///< by ascending place
  Index clock = 0;              ///< tasks planned so far
};

struct Step {
  enum class Kind : std::uint8_t {
    store,  ///< copy the tile off the device
    drop,   ///< give up its place
    place,  ///< give it a place
    load,   ///< copy it to its place
    run     ///< run a task
  };
  Kind kind = Kind::run;
  Index subject = 0;  ///< a tile, or for `run` a task's index
  Range place;
};

struct SweepPlan {
  std::vector<Step> steps;
  Residency residency;
};

/// The steps that run `tasks` in order with tiles kept inside `cache`. `next` lists the tiles of the following sweep in
/// its order. Evicts by next use, but spares the last tasks' tiles while it can, so that copies overlap with compute.
SweepPlan plan_sweep(std::span<const std::vector<TileUse>> tasks, Residency residency, std::span<const TileId> next,
                     Range cache);

/// The steps that move every tile out of `bytes`.
SweepPlan plan_eviction(Residency residency, Range bytes);

/// With room for this many tiles, one is computed while one arrives and one leaves.
constexpr Index tiles_in_flight = 3;

}  // namespace eigenstream
