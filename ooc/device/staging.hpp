// A ring of pinned slots through which data passes, piece by piece, between the device and a file or the network.
#pragma once

#include <deque>

#include "ooc/device/host_pool.hpp"

namespace eigenstream {

/// The size of a slot, and the bytes that a worker's rings keep back from a host budget.
Index staging_slot_bytes(const Resources& resources);
Index staging_bytes(const Resources& resources);

/// The smallest host budget that holds the rings.
Index smallest_host_bytes();

class StagingRing {
 public:
  struct Slot {
    HostPool::Buffer buffer;
    Event free;  ///< after which the slot may be overwritten; whoever uses the slot sets it

    /// A contiguous matrix at the slot's start.
    AnyView view(Index rows, Index cols, ScalarType type) const {
      return {buffer->bytes().data(), rows, cols, rows, type};
    }
  };

  struct Piece {
    Range rows;
    Range cols;
  };

  /// The pool promises the ring's own slots now, and allocates them as they are first used. `spare_bytes` says how
  /// much memory nothing else has a claim on; an extended ring grows only into that.
  StagingRing(HostPool& pool, Index slot_bytes, std::function<Index()> spare_bytes = {});

  Index slot_bytes() const { return slot_bytes_; }

  /// The slot that has rested longest. The caller, or its queue, waits for `free`.
  Slot& next();

  /// Lets the ring grow by up to `bytes`, so that a slow consumer can fall that far behind.
  void extend(Index bytes);
  /// Gives back what it grew by. No slot may be in use.
  void retract() noexcept;

  /// Cuts a matrix into blocks that fit a slot: whole columns where one fits.
  std::vector<Piece> pieces(Index rows, Index cols, ScalarType type) const;

 private:
  HostPool& pool_;
  Index slot_bytes_;
  std::function<Index()> spare_bytes_;
  Index limit_;
  std::deque<Slot> slots_;  ///< oldest first
};

}  // namespace eigenstream
