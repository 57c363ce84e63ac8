#include "solver/to_band/dense_to_band.hpp"

#include "ooc/device/launch.hpp"
#include "solver/to_band/band_kernels.hpp"

namespace eigenstream {
namespace {

Index largest_share(Index met, Index fellows) { return std::min(met, ceil_div(met, fellows) + share_alignment); }

AnyView diagonal_of(AnyView square) { return {square.data, 1, square.cols, square.ld + 1, square.type}; }

void follow(Queue& queue, Queue& other) {
  if (&queue != &other) queue.wait(other.record());
}

}  // namespace

PanelBuffers::PanelBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : grid(Grid::of(problem.workers, 0)),
      down(Cyclic{blocking.tile, grid.rows}.before(problem.rows())),
      across(Cyclic{blocking.tile, grid.cols}.before(problem.n)),
      panel(layout.take(down, blocking.wide_band, problem.type)),
      v(layout.take(down, panel.cols, problem.type)),
      product(blocking.look_ahead ? layout.take(down, v.cols, problem.type) : panel),
      left(layout.take(down, (blocking.look_ahead ? 4 : 2) * v.cols * blocking.panels_held, problem.type)),
      t(layout.take(v.cols, v.cols, problem.type)),
      band(layout.take(v.cols + 1, problem.workers > 1 ? v.cols : 0, problem.type)),
      qr(layout, problem, std::max(largest_share(down, grid.cols), largest_share(across, grid.rows)), v.cols),
      halves(layout.take_bytes(blocking.halves_bytes)) {}

void extract_band(Queue& queue, AnyConstView a, AnyView band) {
  dispatch(band.type, [&]<Scalar T>() {
    launch(queue, {band.rows, band.cols}, kernels::ExtractBand<T>{a.as<T>(), band.as<T>()});
  });
}

DenseToBand::DenseToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band)
    : context(solve.context),
      matrix(dense),
      width(solve.blocking().wide_band),
      grid(context.workers().size(), context.workers().rank(), solve.blocking().tile),
      right_course(dense.hermitian && Grid::of(solve.problem.workers, 0).rows == 1 ? Course::down : Course::across),
      panel_lane(solve.blocking().look_ahead ? Lane::network : Lane::compute),
      panels(context.device().queue(panel_lane)),
      band_(band),
      batch_columns_(2 * width * solve.blocking().panels_held),
      slice_unit_(solve.problem.workers == 1 ? std::max(width, solve.blocking().block / 4) : solve.blocking().tile),
      slice_period_(slice_unit_ * Grid::of(solve.problem.workers, 0).cols) {}

void DenseToBand::reduce(Range cols) {
  follow(context.compute(), panels);
  grid.cut_out(context, matrix, cols, panel_buffers().panel);
  update_beside({cols.begin, cols.end});
  hold_last_update();
  correct_panel(cols);
  if (factor_and_multiply(cols)) unheld_ = cols;
  // Without look-ahead the product is where the next panel goes.
  if (!looks_ahead()) hold_last_update();
}

void DenseToBand::hold_last_update() {
  if (!unheld_.empty()) hold_update(std::exchange(unheld_, {}));
}

void DenseToBand::settle(Index column) {
  follow(panels, context.compute());
  hold_last_update();
  follow(context.compute(), panels);
  update_columns(std::exchange(full_, {}).columns, column, {std::max(frontier_, column), matrix.cols});
  update_columns(std::exchange(held_, {}), column, {column, matrix.cols});
}

void DenseToBand::multiply(Corner from, std::initializer_list<AnyView> sums, const BlockWork& work, double share,
                           const std::function<void()>& chores) {
  Range due;
  if (held_.size() == batch_columns_ && looks_ahead()) {
    full_.columns = std::exchange(held_, Range{} + (batch_columns_ - held_.begin));
    frontier_ = from.col;
    slices_left_ = batch_columns_ / (matrix.hermitian ? 2 * width : width);
  } else if (held_.size() == batch_columns_) {
    due = std::exchange(held_, {});
  }
  full_ = frontier_ < matrix.cols ? Batch{full_.columns, frontier_} : Batch{};

  // A link may keep this thread until its exchange is over, so what is to run beside one is queued before it.
  if (!looks_ahead()) chores();
  follow(context.compute(), panels);
  for (const AnyView sum : sums) fill_zero(context.compute(), sum);
  const auto both = [&](Queue& queue, Range rows, Range cols, AnyView block) {
    if (!due.empty()) apply(queue, due, grid.met(Course::down, rows), grid.met(right_course, cols), block);
    work(queue, rows, cols, block);
  };
  matrix.sweep_stacked(context, from, due.empty() ? Access::read : Access::update, both, share);
  if (looks_ahead()) chores();
}

void DenseToBand::update_beside(Corner from) {
  follow(panels, context.compute());
  if (full_.columns.empty()) return;
  const Index begin = std::max(frontier_, from.col);
  frontier_ = slice_end(begin);
  --slices_left_;
  update_columns(full_.columns, from.row, {begin, frontier_});
}

/// The slices are to have equal areas, and the same number of columns on all workers.
Index DenseToBand::slice_end(Index begin) const {
  if (slices_left_ <= 1) return matrix.cols;
  const double area_left = 1 - 1 / static_cast<double>(slices_left_);
  const Index start = round_down(begin, slice_unit_);
  const double size =
      static_cast<double>(matrix.cols - start) * (1 - (matrix.hermitian ? std::sqrt(area_left) : area_left));
  return std::clamp(start + round_down(std::llround(size) + slice_period_ / 2, slice_period_), begin, matrix.cols);
}

void DenseToBand::update_columns(Range columns, Index row, Range cols) const {
  Sweep tasks;
  for (const Strip& strip : matrix.strips) {
    const Range shared = intersect(strip.cols, cols);
    if (shared.empty() || columns.empty()) continue;
    const auto update = [&, shared](Queue& queue) {
      const Index top = matrix.hermitian ? shared.begin : row;
      const AnyView block = strip.stacked({top, shared.begin});
      const Range updated{0, shared.size()};
      apply(queue, columns, grid.met(Course::down, {top, matrix.rows}), grid.met(right_course, shared),
            block.col_range(updated));
      // Only a worker that is alone ends a slice within a tile, and it holds the diagonal's tiles in full.
      const Range rest{updated.end, block.cols};
      if (matrix.hermitian && !rest.empty()) copy_adjoint(queue, block(rest, updated), block(updated, rest));
    };
    tasks.push_back({{strip.tile.use(Access::update)}, update});
  }
  if (!tasks.empty()) context.scheduler().run(tasks, matrix.tile_order());
}

Index DenseToBand::for_each_batch(const std::function<void(const Batch&, Range place)>& visit) const {
  Index count = 0;
  for (const Batch& batch : {full_, Batch{held_}}) {
    if (!batch.columns.empty()) visit(batch, Range{0, batch.columns.size()} + count);
    count += batch.columns.size();
  }
  return count;
}

void DenseToBand::correct_panel(Range cols) const {
  for_each_batch([&](const Batch& batch, Range /*place*/) {
    const Range some = intersect(cols, {batch.from, cols.end});
    if (some.empty()) return;
    const Range rows = grid.met(Course::down, {matrix.hermitian ? some.begin : cols.begin, matrix.rows});
    for (const SharedRun& run : grid.runs(Course::across, some)) {
      apply(panels, batch.columns, rows, grid.met(right_course, run.second),
            panel_buffers().panel(rows, run.second - cols.begin));
    }
  });
}

PanelQr DenseToBand::panel_qr(Range cols, Course course, Range rows) const {
  return {
      context, panels, grid, panel_buffers().qr, course, rows, narrow(cols.begin / width % context.workers().size())};
}

std::span<std::byte> DenseToBand::halves_for(const Queue& queue) const {
  return &queue == &context.compute() ? panel_buffers().halves : std::span<std::byte>{};
}

void DenseToBand::store_band(Range cols, int root, AnyConstView head) const {
  const auto extract = [&](Queue& queue, Range /*rows*/, Range some, AnyView part) {
    const Range local = some - cols.begin;
    extract_band(queue, head({local.begin, head.rows}, local), part);
  };
  const AnyView made = panel_buffers().band;
  if (made.empty()) {
    return band_.collect(context, panel_lane, cols, [](auto&&...) {}, extract);
  }
  const bool makes = root == context.workers().rank();
  if (makes) extract(panels, {}, cols, made.col_range({0, cols.size()}));
  band_.collect(context, panel_lane, cols, [&](Shipment& shipment, const ColumnBlock& block, Range some, AnyView part) {
    if (makes) shipment.send(block.owner, made.col_range(some - cols.begin));
    shipment.receive(root, part);
  });
}

void DenseToBand::store_reflectors(Reflectors& reflectors, Range cols, const PanelQr& qr, AnyView v) const {
  const Index shift = reflectors.shape.shift;
  const auto list = [&](Shipment& shipment, const ColumnBlock& block, Range some, AnyView part) {
    const PanelGrid::Spread shares = grid.in_shares(qr.course, qr.rows, v.col_range(some - cols.begin));
    grid.move(shipment, shares.within({some.begin + shift, qr.rows.end}), grid.whole_on(block.owner, block.rows, part));
  };
  // A reflector is stored with tau in place of its leading 1.
  const auto place_taus = [&](Queue& queue, Range rows, Range some, AnyView part) {
    const Range local = some - cols.begin;
    copy(queue, diagonal_of(panel_buffers().t(local, local)), diagonal_of(part.row_range(some + shift - rows.begin)));
  };
  reflectors.columns.collect(context, panel_lane, cols, list, place_taus);
}

}  // namespace eigenstream
