#include "ooc/tiles/tile_store.hpp"

namespace eigenstream {
namespace {

/// Tiles are whole multiples of the arena's alignment, so any scalar type describes their bytes.
AnyView column_of(std::span<std::byte> bytes) {
  const Index entries = std::ssize(bytes) / size_of(ScalarType::float64);
  return {bytes.data(), entries, 1, entries, ScalarType::float64};
}

}  // namespace

TileStore::TileStore(Device& device, HostPool& pool, const Resources& resources, Usage& usage, Timeline& timeline)
    : device_(device),
      pool_(pool),
      usage_(usage),
      timeline_(timeline),
      directory_(resources.scratch),
      host_limit_(resources.host_bytes - staging_bytes(resources)),
      reading_(pool, staging_slot_bytes(resources)),
      writing_(pool, staging_slot_bytes(resources)) {}

ScratchFile& TileStore::file() { return file_ ? *file_ : file_.emplace(directory_); }

void TileStore::settle(Home& home, Index bytes) {
  if (home.memory) return;
  // A reused buffer may be a sixteenth larger than asked for.
  const bool fits = round_up(bytes + bytes / 16, page_bytes) <= spare_host_bytes();
  if (fits && (home.traffic == Traffic::every_sweep || busy_tiles_on_disk_ == 0)) {
    const bool tight = pool_.available() - bytes < host_limit_ / 2;
    std::erase_if(leaving_, [&](const Home& old) {
      if (tight) wait_for(old.last_copy);
      const bool left = old.last_copy->reached();
      if (left) leaving_bytes_ -= std::ssize(old.memory->bytes());
      return left;
    });
    home.memory = pool_.allocate(bytes);
  }
  if (home.memory) {
    leave_disk(home);
  } else if (home.extent.empty()) {
    home.extent = file().allocate(bytes);
    if (home.traffic == Traffic::every_sweep) ++busy_tiles_on_disk_;
  }
}

void TileStore::copy(Queue& queue, std::span<std::byte> from, std::span<std::byte> to) {
  timeline_.on_queue(queue, "tile", std::ssize(to), [&] { queue.copy(column_of(from), column_of(to)); });
}

void TileStore::leave_disk(Home& home) {
  if (home.extent.empty()) return;
  // The extent can be handed out again at once: one queue does all of the file's reads and writes, in order.
  file().release(home.extent);
  home.extent = {};
  if (home.traffic == Traffic::every_sweep) --busy_tiles_on_disk_;
}

void TileStore::store(TileId tile, Traffic traffic, std::span<std::byte> on_device) {
  Home& home = homes_[tile];
  home.traffic = traffic;
  const Index bytes = std::ssize(on_device);
  settle(home, bytes);
  usage_.from_device += bytes;
  Queue& download = device_.queue(Lane::download);
  if (home.memory) {
    download.wait(home.last_copy);
    copy(download, on_device, home.memory->bytes().first(bytes));
    home.last_copy = download.record();
    return;
  }
  Queue& disk = device_.queue(Lane::disk);
  for (const Range piece : split({0, bytes}, writing_.slot_bytes())) {
    auto& slot = writing_.next();
    download.wait(slot.free);
    copy(download, on_device.subspan(piece.begin, piece.size()), slot.buffer->bytes().first(piece.size()));
    disk.wait(download.record());
    timeline_.on_queue(disk, "write scratch", piece.size(), [&] {
      disk.run_on_host(
          [&scratch = file(), offset = home.extent.begin + piece.begin,
           pages = slot.buffer->bytes().first(round_up(piece.size(), page_bytes))] { scratch.write(offset, pages); });
    });
    slot.free = disk.record();
  }
  usage_.disk_written += bytes;
}

void TileStore::load(TileId tile, std::span<std::byte> on_device) {
  Home& home = homes_.at(tile);
  const Index bytes = std::ssize(on_device);
  usage_.to_device += bytes;
  Queue& upload = device_.queue(Lane::upload);
  if (home.memory) {
    upload.wait(home.last_copy);
    copy(upload, home.memory->bytes().first(bytes), on_device);
    home.last_copy = upload.record();
    return;
  }
  Queue& disk = device_.queue(Lane::disk);
  for (const Range piece : split({0, bytes}, reading_.slot_bytes())) {
    auto& slot = reading_.next();
    disk.wait(slot.free);
    timeline_.on_queue(disk, "read scratch", piece.size(), [&] {
      disk.run_on_host(
          [&scratch = file(), offset = home.extent.begin + piece.begin,
           pages = slot.buffer->bytes().first(round_up(piece.size(), page_bytes))] { scratch.read(offset, pages); });
    });
    upload.wait(disk.record());
    copy(upload, slot.buffer->bytes().first(piece.size()), on_device.subspan(piece.begin, piece.size()));
    slot.free = upload.record();
  }
  usage_.disk_read += bytes;
}

void TileStore::forget(TileId tile) {
  auto entry = homes_.extract(tile);
  if (!entry) return;
  Home& home = entry.mapped();
  leave_disk(home);
  if (!home.memory || !home.last_copy) return;
  leaving_bytes_ += std::ssize(home.memory->bytes());
  leaving_.push_back(std::move(home));
}

}  // namespace eigenstream
