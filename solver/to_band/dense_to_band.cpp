#include "solver/to_band/dense_to_band.hpp"

#include "ooc/device/launch.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/band_kernels.hpp"

namespace eigenstream {

PanelBuffers::PanelBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : grid(Grid::of(problem.workers, 0)),
      down(Cyclic{blocking.tile, grid.rows}.before(problem.rows())),
      across(Cyclic{blocking.tile, grid.cols}.before(problem.n)),
      panel(layout.take(problem.rows(), blocking.wide_band, problem.type)),
      v(layout.take(panel.rows, panel.cols, problem.type)),
      v_down(grid.rows == 1 ? v : layout.take(down, panel.cols, problem.type)),
      t(layout.take(v.cols, v.cols, problem.type)),
      spare(layout.take(std::max(problem.vectors > 0 ? v.rows : 0, v.cols + 1),
                        problem.workers > 1 ? std::min(v.cols, blocking.block) : 0, problem.type)),
      work(layout.take_bytes(panel_work_bytes(v.rows, v.cols, problem.type))),
      halves(layout.take_bytes(blocking.halves_bytes)) {}

void extract_band(Queue& queue, AnyConstView a, AnyView band) {
  dispatch(band.type, [&]<Scalar T>() {
    launch(queue, {band.rows, band.cols}, kernels::ExtractBand<T>{a.as<T>(), band.as<T>()});
  });
}

void DenseToBand::settle(Index column) {
  if (!held.empty())
    sweep({column, column}, true, [](Queue& /*queue*/, Range /*rows*/, Range /*cols*/, AnyView /*block*/) {}, 0);
}

void DenseToBand::update(Corner from, const BlockWork& work, double share) {
  sweep(from, held.end == most_held_, work, share);
}

void DenseToBand::sweep(Corner from, bool applying, const BlockWork& work, double share) {
  const auto both = [&](Queue& queue, Range rows, Range cols, AnyView block) {
    if (applying) apply_held(queue, grid.met(Course::down, rows), grid.met(Course::across, cols), block);
    work(queue, rows, cols, block);
  };
  matrix.sweep_stacked(context, from, applying ? Access::update : Access::read, both, share);
  if (applying) held = {};
}

void DenseToBand::take_panel(Range cols) const {
  const PanelBuffers& buffers = panel_buffers();
  const Range rows{cols.begin, matrix.rows};
  const Range own = grid.met(Course::down, rows);
  const AnyView part = buffers.grid.rows == 1 ? buffers.panel : buffers.v_down;
  // A Hermitian matrix has no tiles above its diagonal.
  fill_zero(context.compute(), part.row_range(grid.met(Course::down, cols)));
  Sweep tasks;
  for (const Strip& strip : matrix.strips) {
    const Range shared = intersect(strip.cols, cols);
    if (shared.empty()) continue;
    tasks.push_back({{strip.tile.use(Access::read)}, [&, shared](Queue& queue) {
                       const AnyView block = strip.stacked({cols.begin, cols.begin}).col_range({0, shared.size()});
                       if (!block.empty())
                         copy(queue, block, part({own.end - block.rows, own.end}, shared - cols.begin));
                     }});
  }
  context.scheduler().run(tasks, matrix.tile_order());
  matrix.drop_before(cols.end);
  for (const SharedRun& run : grid.runs(Course::across, cols)) {
    apply_held(context.compute(), own, run.first, part(own, run.second - cols.begin));
  }
  Shipment shipment;
  grid.collect(shipment, Course::down, rows, cols, part, maker(cols), buffers.panel);
  shipment.exchange(context, context.compute(), "collect panel");
}

void DenseToBand::deal_factors(Range cols, Course course, Range rows, AnyView whole, AnyView shares) const {
  const AnyView t = panel_buffers().t;
  Shipment shipment;
  grid.move(shipment, grid.whole_on(maker(cols), rows, whole), grid.in_shares(course, rows, shares));
  for (int peer = 0; makes(cols) && peer < context.workers().size(); ++peer) shipment.send(peer, t);
  shipment.receive(maker(cols), t);
  shipment.exchange(context, context.compute(), "deal panel");
}

void DenseToBand::join_shares(Course course, Range rows, AnyView storage) const {
  Shipment shipment;
  grid.move(shipment, grid.in_shares(course, rows, storage), grid.where_met(course, rows, storage));
  shipment.exchange(context, context.compute(), "join shares");
}

void DenseToBand::sum_to_shares(Course course, Range rows, AnyView storage) const {
  Shipment shipment;
  grid.move(shipment, grid.where_met(course, rows, storage), grid.in_shares(course, rows, storage), true);
  shipment.exchange(context, context.compute(), "sum to shares");
}

void DenseToBand::store_band(Range cols, AnyConstView panel) const {
  band_.store_from(context, maker(cols), cols, panel_buffers().spare,
                   [&](Queue& queue, Range /*rows*/, Range some, AnyView part) {
                     const Range local = some - cols.begin;
                     extract_band(queue, panel({local.begin, panel.rows}, local), part);
                   });
}

void DenseToBand::store_reflectors(Reflectors& reflectors, Range cols, AnyConstView v) const {
  const AnyConstView t = panel_buffers().t;
  const auto pack = [&](Queue& queue, Range rows, Range some, AnyView part) {
    const Range local = some - cols.begin;
    const Range stored{some.begin + reflectors.shape.shift, reflectors.shape.n};
    dispatch(part.type, [&]<Scalar T>() {
      launch(queue, {stored.size(), some.size()},
             kernels::PackReflectors<T>{v(stored, local).as<T>(), t(local, local).as<T>(),
                                        part.row_range(stored - rows.begin).as<T>()});
    });
  };
  reflectors.columns.store_from(context, maker(cols), cols, panel_buffers().spare, pack);
}

}  // namespace eigenstream
