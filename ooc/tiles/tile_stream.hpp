// Tasks whose tiles pass through the device once, from the caller's memory or files and back. While one task computes,
// the next one's tiles arrive and the last one's leave.
#pragma once

#include "ooc/tiles/transfer.hpp"

namespace eigenstream {

/// One tile of such a task. It is read or overwritten. With no bytes there is none.
struct Passage {
  Index bytes = 0;
  Access access = Access::read;
  Carry carry;
};

using WriteBlock = std::function<void(Index row, Index col, AnyConstView block)>;

class TileStream {
 public:
  /// It keeps the tiles of so many `tasks` on the device, or of fewer where the budget holds no more.
  explicit TileStream(Context& context, Index tasks = tiles_in_flight) : context_(context), tasks_(tasks) {}
  /// Waits for work that was not finished, since what that refers to may be about to go.
  ~TileStream();
  TileStream(const TileStream&) = delete;
  TileStream& operator=(const TileStream&) = delete;

  Context& context() const { return context_; }

  /// Queues a task and its copies. `enqueue` is told where each passage's tile is.
  void run(std::vector<Passage> passages, const std::function<void(Queue&, std::span<std::byte* const>)>& enqueue,
           double share = 0);

  /// For a carry that goes through the staging ring. `read` runs on this thread. `write` runs on another, with the
  /// context's OpenMP team, and block after block.
  void upload(Queue& queue, AnyView on_device, const ReadBlock& read);
  void download(Queue& queue, AnyConstView on_device, const WriteBlock& write);

  /// Waits until all that the tasks wrote has reached its home.
  void finish();

 private:
  /// A task's pieces share a slot where they fit, so that the ring has room for three tasks.
  AnyView stage(Index rows, Index cols, ScalarType type);

  Context& context_;
  Index tasks_;
  std::deque<std::vector<Tile>> under_way_;  ///< by task, oldest first
  StagingRing::Slot* slot_ = nullptr;
  Index slot_used_ = 0;
  Event written_;
  bool finished_ = true;
};

}  // namespace eigenstream
