// Bands and reflectors between stages: matrices cut into blocks of columns, each a tile of one worker.
#pragma once

#include "ooc/tiles/collectives.hpp"

namespace eigenstream {

struct ColumnBlock {
  Range rows;
  Range cols;
  int owner = 0;
  Tile tile;  ///< on the owner alone
};

class ColumnBlocks {
 public:
  /// Gets a block's rows, some of its columns, and that part of it on the device.
  using Visit = std::function<void(Queue&, Range rows, Range cols, AnyView part)>;

  ColumnBlocks() = default;

  /// Entry (d, j) is A(j + d, j), for d up to `width`. Worker 0 holds all of it.
  static ColumnBlocks band(Context& context, Index n, Index width, Index block, ScalarType type);

  /// Column j holds rows j + shift to n − 1, for j < count. Blocks are dealt to the workers in turn.
  static ColumnBlocks below_diagonal(Context& context, Index n, Index shift, Index count, Index block, ScalarType type);

  std::vector<ColumnBlock>& blocks() { return blocks_; }
  const std::vector<ColumnBlock>& blocks() const { return blocks_; }

  /// Lets `write` set this worker's part of `cols`. Successive calls go from left to right.
  void store(Context& context, Range cols, const Visit& write);

  /// Collective: the same for columns that other workers have. On every worker, `list` adds to a shipment what is to
  /// reach a block, whose `part` is empty except on its owner. Once that has arrived, the owner calls `finish`.
  using List = std::function<void(Shipment&, const ColumnBlock&, Range cols, AnyView part)>;
  void collect(Context& context, Lane lane, Range cols, const List& list, const Visit& finish = {});

  /// Visits this worker's blocks from left to right.
  void read(Context& context, const Visit& visit) const;

  /// Collective: every worker visits every block, in turn, on its own device. With several workers, `mailboxes` has
  /// mailbox_columns() and n rows. `share` is the sweep's part of its stage's work.
  void stream(Context& context, bool backward, AnyView mailboxes, double share, const Visit& visit) const;
  static Index mailbox_columns(Index block, int workers) { return workers > 1 ? 2 * block : 0; }

 private:
  std::vector<ColumnBlock> blocks_;
};

}  // namespace eigenstream
