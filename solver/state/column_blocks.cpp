#include "solver/state/column_blocks.hpp"

#include "ooc/algebra/algebra.hpp"

namespace eigenstream {
namespace {

TileUse writing(const ColumnBlock& block, Range cols) {
  return block.tile.use(cols.begin <= block.cols.begin ? Access::overwrite : Access::update);
}

AnyView part_of(const ColumnBlock& block, Range cols) {
  return block.tile ? block.tile.view().col_range(intersect(block.cols, cols) - block.cols.begin) : AnyView{};
}

}  // namespace

ColumnBlocks ColumnBlocks::band(Context& context, Index n, Index width, Index block, ScalarType type) {
  ColumnBlocks result;
  for (const Range cols : split({0, n}, block)) {
    auto& added = result.blocks_.emplace_back(Range{0, width + 1}, cols, 0);
    if (context.workers().rank() == 0) {
      added.tile = Tile(context.scheduler(), width + 1, cols.size(), type, Traffic::written_once);
    }
  }
  return result;
}

ColumnBlocks ColumnBlocks::below_diagonal(Context& context, Index n, Index shift, Index count, Index block,
                                          ScalarType type) {
  ColumnBlocks result;
  for (const Range cols : split({0, count}, block)) {
    const int owner = static_cast<int>(std::ssize(result.blocks_) % context.workers().size());
    auto& added = result.blocks_.emplace_back(Range{cols.begin + shift, n}, cols, owner);
    if (context.workers().rank() == owner) {
      added.tile = Tile(context.scheduler(), added.rows.size(), cols.size(), type, Traffic::written_once);
    }
  }
  return result;
}

void ColumnBlocks::store(Context& context, Range cols, const Visit& write) {
  Sweep sweep;
  for (const ColumnBlock& block : blocks_) {
    const Range shared = intersect(block.cols, cols);
    if (shared.empty() || !block.tile) continue;
    sweep.push_back({{writing(block, cols)},
                     [&, shared](Queue& queue) { write(queue, block.rows, shared, part_of(block, cols)); }});
  }
  context.scheduler().run(sweep);
}

void ColumnBlocks::collect(Context& context, Lane lane, Range cols, const List& list, const Visit& finish) {
  // Blocks with different owners travel together, which keeps all the links busy.
  std::vector<std::vector<const ColumnBlock*>> groups;
  for (const ColumnBlock& block : blocks_) {
    if (intersect(block.cols, cols).empty()) continue;
    if (groups.empty() || groups.back().front()->owner == block.owner) groups.emplace_back();
    groups.back().push_back(&block);
  }
  Sweep sweep;
  for (const auto& group : groups) {
    Task& task = sweep.emplace_back(Task{.lane = lane});
    for (const ColumnBlock* block : group) {
      if (block->tile) task.tiles = {writing(*block, cols)};
    }
    task.enqueue = [&](Queue& queue) {
      Shipment shipment;
      for (const ColumnBlock* block : group)
        list(shipment, *block, intersect(block->cols, cols), part_of(*block, cols));
      shipment.exchange(context, queue, "collect columns");
      for (const ColumnBlock* block : group) {
        if (finish && block->tile) finish(queue, block->rows, intersect(block->cols, cols), part_of(*block, cols));
      }
    };
  }
  context.scheduler().run(sweep);
}

void ColumnBlocks::read(Context& context, const Visit& visit) const {
  Sweep sweep;
  for (const ColumnBlock& block : blocks_) {
    if (!block.tile) continue;
    sweep.push_back({{block.tile.use(Access::read)},
                     [&](Queue& queue) { visit(queue, block.rows, block.cols, block.tile.view()); }});
  }
  context.scheduler().run(sweep);
}

void ColumnBlocks::stream(Context& context, bool backward, AnyView mailboxes, double share, const Visit& visit) const {
  const Index count = std::ssize(blocks_);
  const auto block_at = [&](Index turn) -> const ColumnBlock& { return blocks_[backward ? count - 1 - turn : turn]; };
  // With the padding of its columns a block is contiguous, so a link need not pack it.
  const auto padded = [&](Index turn) {
    const Index ld = leading_dimension(block_at(turn).rows.size());
    const AnyView half = mailboxes.col_range({turn % 2 * (mailboxes.cols / 2), mailboxes.cols});
    return AnyView{half.data, ld, block_at(turn).cols.size(), ld, half.type};
  };
  const auto mailbox = [&](Index turn) { return padded(turn).row_range({0, block_at(turn).rows.size()}); };
  const auto apply = [&](Queue& queue, Index turn, AnyView part) {
    visit(queue, block_at(turn).rows, block_at(turn).cols, part);
  };

  // A block is broadcast while the one before it is applied.
  const auto receive_and_apply = [&](Queue& queue, Index turn) {
    if (const Tile& tile = block_at(turn).tile) copy(queue, tile.view(), mailbox(turn));
    Queue& beside = context.device().queue(Lane::network);
    beside.wait(queue.record());
    if (turn > 0) apply(queue, turn - 1, mailbox(turn - 1));
    broadcast(context, beside, padded(turn), block_at(turn).owner);
    queue.wait(beside.record());
    if (turn == count - 1) apply(queue, turn, mailbox(turn));
  };

  const auto entries = [](const ColumnBlock& block) {
    return static_cast<double>(block.rows.size() * block.cols.size());
  };
  double all = 0;
  for (const ColumnBlock& block : blocks_) all += entries(block);
  Sweep sweep;
  for (Index turn = 0; turn < count; ++turn) {
    Task& task = sweep.emplace_back();
    if (const Tile& tile = block_at(turn).tile) task.tiles = {tile.use(Access::read)};
    task.share = share * entries(block_at(turn)) / all;
    task.enqueue = [&, turn](Queue& queue) {
      if (context.workers().size() > 1) return receive_and_apply(queue, turn);
      apply(queue, turn, block_at(turn).tile.view());
    };
  }
  context.scheduler().run(sweep);
}

}  // namespace eigenstream
