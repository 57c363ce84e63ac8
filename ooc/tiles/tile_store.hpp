// Where tiles live when they are not on the device: pinned host memory while the budget lasts, then a scratch file.
#pragma once

#include <optional>
#include <unordered_map>

#include "ooc/device/staging.hpp"
#include "ooc/device/timeline.hpp"
#include "ooc/tiles/planner.hpp"
#include "ooc/tiles/scratch_file.hpp"

namespace eigenstream {

/// A tile that is rewritten in every sweep has a better claim to host memory than one that is written once.
enum class Traffic : std::uint8_t { every_sweep, written_once };

class TileStore {
 public:
  TileStore(Device& device, HostPool& pool, const Resources& resources, Usage& usage, Timeline& timeline);

  /// Queue copies on the download and upload queues, behind whatever those already wait for.
  void store(TileId tile, Traffic traffic, std::span<std::byte> on_device);
  void load(TileId tile, std::span<std::byte> on_device);

  bool holds(TileId tile) const { return homes_.contains(tile); }
  void forget(TileId tile);

  /// Host memory that neither stored tiles nor the staging rings have a claim on.
  Index spare_host_bytes() const { return pool_.available() + leaving_bytes_; }

 private:
  struct Home {
    HostPool::Buffer memory;
    Range extent;  ///< of the scratch file, when there is no memory
    Traffic traffic = Traffic::written_once;
    Event last_copy;
  };

  void settle(Home& home, Index bytes);
  void copy(Queue& queue, std::span<std::byte> from, std::span<std::byte> to);
  void leave_disk(Home& home);
  ScratchFile& file();

  Device& device_;
  HostPool& pool_;
  Usage& usage_;
  Timeline& timeline_;
  std::filesystem::path directory_;
  Index host_limit_;
  Index leaving_bytes_ = 0;
  Index busy_tiles_on_disk_ = 0;
  std::optional<ScratchFile> file_;
  StagingRing reading_;
  StagingRing writing_;
  std::unordered_map<TileId, Home> homes_;
  std::vector<Home> leaving_;  ///< forgotten, but perhaps still being copied
};

}  // namespace eigenstream
