#include "solver/state/tiled_matrix.hpp"

#include "ooc/tiles/collectives.hpp"

namespace eigenstream {

void Strip::for_each_block(Queue& queue, Corner from, const BlockWork& work) const {
  const Range columns = intersect(cols, {from.col, cols.end});
  for (const Run& run : runs) {
    const Range part = intersect(run.rows, {from.row, run.rows.end});
    if (!part.empty() && !columns.empty())
      work(queue, part, columns, tile.view()(run.local(part), columns - cols.begin));
  }
}

AnyView Strip::stacked(Corner from) const {
  Index above = 0;
  for (const Run& run : runs) above += intersect(run.rows, {0, from.row}).size();
  return tile.view()({above, rows}, intersect(cols, {from.col, cols.end}) - cols.begin);
}

Index Strip::entries(Corner from) const {
  Index count = 0;
  for (const Run& run : runs) count += intersect(run.rows, {from.row, run.rows.end}).size();
  return count * intersect(cols, {from.col, cols.end}).size();
}

TiledMatrix::TiledMatrix(Context& context, const ProblemSize& problem, Index tile)
    : rows(problem.rows()), cols(problem.n), hermitian(!problem.singular()) {
  const Grid grid = Grid::of(context.workers().size(), context.workers().rank());
  for (const StripShape& shape : strip_shapes(rows, cols, hermitian, tile, grid)) {
    strips.push_back(
        {shape, Tile(context.scheduler(), shape.rows, shape.cols.size(), problem.type, Traffic::every_sweep)});
  }
}

void TiledMatrix::drop_before(Index column) {
  while (!strips.empty() && strips.front().cols.end <= column) strips.pop_front();
}

std::vector<TileId> TiledMatrix::tile_order() const {
  std::vector<TileId> order;
  order.reserve(strips.size());
  for (const Strip& strip : strips) order.push_back(strip.tile.id());
  return order;
}

Index TiledMatrix::entries(Corner from) const {
  Index count = 0;
  for (const Strip& strip : strips) count += strip.entries(from);
  return count;
}

void TiledMatrix::for_each_strip(Context& context, Corner from, Access access, double share,
                                 const std::function<void(Queue&, const Strip&)>& work) const {
  const double share_per_entry = share / static_cast<double>(std::max<Index>(entries(from), 1));
  Sweep tasks;
  for (const Strip& strip : strips) {
    tasks.push_back({{strip.tile.use(access)},
                     [&](Queue& queue) { work(queue, strip); },
                     share_per_entry * static_cast<double>(strip.entries(from))});
  }
  context.scheduler().run(tasks, tile_order());
}

void TiledMatrix::sweep(Context& context, Corner from, Access access, const BlockWork& work, double share) const {
  for_each_strip(context, from, access, share,
                 [&](Queue& queue, const Strip& strip) { strip.for_each_block(queue, from, work); });
}

void TiledMatrix::sweep_stacked(Context& context, Corner from, Access access, const BlockWork& work,
                                double share) const {
  for_each_strip(context, from, access, share, [&](Queue& queue, const Strip& strip) {
    const AnyView block = strip.stacked(from);
    if (block.empty()) return;
    work(queue, {std::max(from.row, strip.runs.front().rows.begin), rows},
         {strip.cols.end - block.cols, strip.cols.end}, block);
  });
}

void TiledMatrix::add_product(Queue& queue, Op op, Range block_rows, Range block_cols, AnyConstView block,
                              AnyConstView x, AnyView y) const {
  if (hermitian) return add_hermitian_product(queue, block_rows, block_cols, block, x, y);
  const bool plain = op == Op::plain;
  gemm(queue, op, Op::plain, 1, block, x.row_range(plain ? block_cols : block_rows), 1,
       y.row_range(plain ? block_rows : block_cols));
}

void TiledMatrix::multiply(Context& context, Op op, AnyConstView x, AnyView y, double share) const {
  fill_zero(context.compute(), y);
  sweep(
      context, {}, Access::read,
      [&](Queue& queue, Range r, Range c, AnyView block) { add_product(queue, op, r, c, block, x, y); }, share);
  sum_over_workers(context, y);
}

void TiledMatrix::gather_columns(Context& context, Range columns, AnyView panel) const {
  const bool alone = context.workers().size() == 1;
  fill_zero(context.compute(), alone ? panel.row_range({0, columns.size()}) : panel);
  Sweep tasks;
  for (const Strip& strip : strips) {
    const Range shared = intersect(strip.cols, columns);
    if (shared.empty()) continue;
    const auto take = [&, shared](Queue& queue, Range r, Range /*c*/, AnyView block) {
      copy(queue, block.col_range({0, shared.size()}), panel(r - columns.begin, shared - columns.begin));
    };
    tasks.push_back({{strip.tile.use(Access::read)},
                     [&, take](Queue& queue) { strip.for_each_block(queue, {columns.begin, columns.begin}, take); }});
  }
  context.scheduler().run(tasks, tile_order());
  sum_over_workers(context, panel);
}

void add_hermitian_product(Queue& queue, Range rows, Range cols, AnyConstView block, AnyConstView x, AnyView y) {
  gemm(queue, Op::plain, Op::plain, 1, block, x.row_range(cols), 1, y.row_range(rows));
  const Range below = intersect(rows, {cols.end, rows.end});
  gemm(queue, Op::adjoint, Op::plain, 1, block.row_range(below - rows.begin), x.row_range(below), 1, y.row_range(cols));
}

}  // namespace eigenstream
