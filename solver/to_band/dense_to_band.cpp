#include "solver/to_band/dense_to_band.hpp"

#include "ooc/device/launch.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/band_kernels.hpp"

namespace eigenstream {

void DenseToBand::settle() {
  update({column, column}, [](Queue& /*queue*/, Range /*rows*/, Range /*cols*/, AnyView /*block*/) {}, 0);
  pending = false;
}

void DenseToBand::update(Corner from, const BlockWork& work, double share) const {
  const auto both = [&](Queue& queue, Range rows, Range cols, AnyView block) {
    if (pending) apply_pending(queue, rows, cols, block);
    work(queue, rows, cols, block);
  };
  matrix.sweep(context, from, pending ? Access::update : Access::read, both, share);
}

void DenseToBand::factor(AnyView panel, AnyView v, AnyView t, std::span<std::byte> work) const {
  if (context.workers().rank() == 0) factor_wide_panel(context.compute(), panel, v, t, work);
  broadcast(context, context.compute(), v, 0);
  broadcast(context, context.compute(), t, 0);
}

void DenseToBand::store_band(Range cols, AnyConstView panel) const {
  band.store(context, cols, [&](Queue& queue, Range /*rows*/, Range some, AnyView part) {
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
