#include "solver/state/column_blocks.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/tiles/collectives.hpp"

namespace eigenstream {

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
  store_from(context, each_owner, cols, {}, write);
}

void ColumnBlocks::store_from(Context& context, int maker, Range cols, AnyView spare, const Visit& write) {
  Sweep sweep;
  for (const ColumnBlock& block : blocks_) {
    const Range shared = intersect(block.cols, cols);
    const bool sent = maker != each_owner && maker != block.owner;
    if (shared.empty() || (!block.tile && !sent)) continue;
    Task& task = sweep.emplace_back();
    if (block.tile)
      task.tiles = {block.tile.use(shared.begin == block.cols.begin ? Access::overwrite : Access::update)};
    task.enqueue = [&, shared, sent](Queue& queue) {
      const AnyView part = block.tile ? block.tile.view().col_range(shared - block.cols.begin) : AnyView{};
      if (!sent) return write(queue, block.rows, shared, part);
      const AnyView made = spare.corner(block.rows.size(), shared.size());
      if (context.workers().rank() == maker) write(queue, block.rows, shared, made);
      hand_on(context, queue, made, maker, part, block.owner);
    };
  }
  context.scheduler().run(sweep);
}

void ColumnBlocks::deal(Context& context, Range cols, AnyView columns) {
  const bool dealing = context.workers().rank() == 0;
  Sweep sweep;
  for (const ColumnBlock& block : blocks_) {
    if (intersect(block.cols, cols).empty()) continue;
    Task& task = sweep.emplace_back();
    if (block.tile) task.tiles = {block.tile.use(Access::overwrite)};
    task.enqueue = [&](Queue& queue) {
      hand_on(context, queue, dealing ? columns(block.rows, block.cols - cols.begin) : AnyView{}, 0,
              block.tile ? block.tile.view() : AnyView{}, block.owner);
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
  const auto mailbox = [&](Index turn) {
    return mailboxes({0, block_at(turn).rows.size()},
                     Range{0, block_at(turn).cols.size()} + turn % 2 * (mailboxes.cols / 2));
  };
  const auto apply = [&](Queue& queue, Index turn, AnyView part) {
    visit(queue, block_at(turn).rows, block_at(turn).cols, part);
  };

  // A block is broadcast while the one before it is applied.
  const auto receive_and_apply = [&](Queue& queue, Index turn) {
    if (const Tile& tile = block_at(turn).tile) copy(queue, tile.view(), mailbox(turn));
    Queue& beside = context.device().queue(Lane::network);
    beside.wait(queue.record());
    if (turn > 0) apply(queue, turn - 1, mailbox(turn - 1));
    broadcast(context, beside, mailbox(turn), block_at(turn).owner);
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
