// Tiles, tasks and sweeps, and the scheduler that replays the planner's steps on a device's queues.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "ooc/device/layout.hpp"
#include "ooc/tiles/tile_store.hpp"

namespace eigenstream {

class Scheduler;

/// Queues the copies of a tile whose home is outside the engine: to it on the upload queue if its task reads it, or
/// from it on the download queue if its task overwrites it.
using Carry = std::function<void(Queue&, std::byte* on_device)>;

/// A matrix that is on the device whenever a task that names it runs. Its first use must overwrite it.
class Tile {
 public:
  Tile() = default;
  Tile(Scheduler& scheduler, Index rows, Index cols, ScalarType type, Traffic traffic);
  /// Bytes that pass through the device for one task, and never enter the tile store. They are a multiple of 4.
  Tile(Scheduler& scheduler, Index bytes, Carry carry);
  Tile(Tile&& other) noexcept { swap(other); }
  Tile& operator=(Tile other) noexcept {
    swap(other);
    return *this;
  }
  ~Tile();

  explicit operator bool() const { return scheduler_ != nullptr; }
  TileId id() const { return id_; }
  TileUse use(Access access) const { return {id_, footprint(rows_, cols_, size_of(type_)), access, passing_}; }

  /// Good only inside a task that names the tile.
  AnyView view() const;

 private:
  void swap(Tile& other) noexcept;

  Scheduler* scheduler_ = nullptr;
  TileId id_ = 0;
  Index rows_ = 0;
  Index cols_ = 0;
  ScalarType type_ = ScalarType::float64;
  bool passing_ = false;
};

struct Task {
  std::vector<TileUse> tiles;
  std::function<void(Queue&)> enqueue;  ///< called on the worker's thread, in the sweep's order
  double share = 0;                     ///< of its stage's work, for progress
  Lane lane = Lane::compute;            ///< or the network's, for a task that is to run beside the products
};

using Sweep = std::vector<Task>;

class Scheduler {
 public:
  Scheduler(Device& device, TileStore& store, Usage& usage, Timeline& timeline,
            std::function<void(double share)> on_progress);

  /// Queues the sweep, and returns while its last tasks may still run. `next` is the following sweep's tiles in order.
  void run(const Sweep& sweep, std::span<const TileId> next = {});
  void run(Task task) { run(Sweep{std::move(task)}); }

  /// Waits for every task, though not for copies that no task needs.
  void finish_tasks();

  /// Waits for those copies too.
  void finish_copies();

  /// After an exception: waits for all queued work, and drops the progress that it had yet to report. Tiles stay
  /// usable.
  void abandon_tasks() noexcept;

  /// Workspaces are a stack at the bottom of the arena, and tiles have the rest. Both calls wait for the device.
  std::span<std::byte> push_workspace(Index bytes);
  void pop_workspace(std::span<std::byte> workspace) noexcept;

  /// The arena less the workspaces.
  Index cache_bytes() const { return cache().size(); }

  /// Bytes of tiles that are on the device alone, and would need host memory if they were evicted.
  Index homeless_bytes() const;

 private:
  friend class Tile;

  struct State {
    Traffic traffic = Traffic::written_once;
    Carry carry;                  ///< in place of the tile store
    std::span<std::byte> memory;  ///< empty unless resident
    std::vector<Event> pending;   ///< the latest work on `memory`, which the next queue to touch it waits for
  };

  /// A place that a tile has left, and the work that may still be using it.
  struct Vacated {
    Range place;
    std::vector<Event> pending;
  };

  struct Running {
    Event done;
    double share = 0;
  };

  Range cache() const { return {workspace_bytes_, std::ssize(device_.arena())}; }
  TileId create(State state);
  void destroy(TileId tile);
  void replay(const SweepPlan& plan, const Sweep& sweep);
  void take_step(const Step& step, const Sweep& sweep);
  void recount_residents();
  void place(State& state, Range place);
  void vacate(State& state);
  void run_task(const Task& task);
  void retire_tasks(Index keep);
  void note_peak();

  Device& device_;
  TileStore& store_;
  Usage& usage_;
  Timeline& timeline_;
  std::function<void(double)> on_progress_;
  Residency residency_;
  std::unordered_map<TileId, State> states_;
  std::vector<Vacated> vacated_;
  std::deque<Running> running_;
  TileId next_id_ = 0;
  Index workspace_bytes_ = 0;
  Index resident_bytes_ = 0;
};

}  // namespace eigenstream
