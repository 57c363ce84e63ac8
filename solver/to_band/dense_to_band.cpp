#include "solver/to_band/dense_to_band.hpp"

#include "ooc/device/launch.hpp"
#include "ooc/tiles/collectives.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/band_kernels.hpp"

namespace eigenstream {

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
    if (applying) apply_held(queue, rows, cols, block);
    work(queue, rows, cols, block);
  };
  matrix.sweep(context, from, applying ? Access::update : Access::read, both, share);
  if (applying) held = {};
}

void DenseToBand::take_panel(Range cols, AnyView panel) const {
  matrix.gather_columns(context, cols, panel);
  matrix.drop_before(cols.end);
  if (context.workers().rank() == 0) apply_held(context.compute(), {cols.begin, matrix.rows}, cols, panel);
}

void DenseToBand::factor(AnyView panel, AnyView v, AnyView t, std::span<std::byte> work) const {
  if (context.workers().rank() == 0) factor_wide_panel(context.compute(), panel, v, t, work);
  broadcast(context, context.compute(), v, 0);
  broadcast(context, context.compute(), t, 0);
}

void DenseToBand::store_band(Range cols, AnyConstView panel) const {
  band_.store(context, cols, [&](Queue& queue, Range /*rows*/, Range some, AnyView part) {
    const Range local = some - cols.begin;
    extract_band(queue, panel({local.begin, panel.rows}, local), part);
  });
}

void DenseToBand::store_reflectors(Reflectors& reflectors, Range cols, AnyConstView v, AnyConstView t) const {
  reflectors.columns.store(context, cols, [&](Queue& queue, Range rows, Range some, AnyView part) {
    const Range local = some - cols.begin;
    const Range stored{some.begin + reflectors.shape.shift, reflectors.shape.n};
    dispatch(part.type, [&]<Scalar T>() {
      launch(queue, {stored.size(), some.size()},
             kernels::PackReflectors<T>{v(stored, local).as<T>(), t(local, local).as<T>(),
                                        part.row_range(stored - rows.begin).as<T>()});
    });
  });
}

}  // namespace eigenstream
