#include "solver/chase/band_chase.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/device/launch.hpp"
#include "solver/to_band/band_kernels.hpp"

namespace eigenstream {

void extract_band(Queue& queue, AnyConstView a, AnyView band) {
  dispatch(band.type, [&]<Scalar T>() {
    launch(queue, {band.rows, band.cols}, kernels::ExtractBand<T>{a.as<T>(), band.as<T>()});
  });
}

ChaseBuffers::ChaseBuffers(Layout& layout, const ProblemSize& problem, const BandShape& shape, Index chunk) {
  const Index height = shape.above + shape.below;
  const Index cols = shape.n + shape.padding;
  const Index entry = size_of(problem.type);
  storage = {layout.take_bytes(height * cols * entry).data(), height, cols, height, problem.type};
  if (storage.data != nullptr) a = {storage.data + shape.above * entry, shape.n, shape.n, height - 1, problem.type};
  for (const Side side : problem.sides()) reflectors[side] = layout.take(shape.n, chunk, problem.type);
}

BandChase::BandChase(Context& context, const ProblemSize& problem, const BandShape& shape,
                     BySide<Reflectors*> reflectors, Index chunk)
    : above(shape.above),
      buffers(context, problem, context.workers().rank() == 0 ? shape : BandShape{}, chunk),
      context_(context),
      reflectors_(reflectors),
      singular_(problem.singular()),
      chunk_(chunk) {}

void BandChase::start(ColumnBlocks band) {
  fill_zero(context_.compute(), buffers.storage);
  band.read(context_, [&](Queue& queue, Range /*rows*/, Range cols, AnyView part) {
    const AnyView rest = buffers.a({cols.begin, shape().n}, {cols.begin, shape().n});
    dispatch(part.type, [&]<Scalar T>() {
      launch(queue, {part.rows, part.cols}, kernels::InsertBand<T>{part.as<T>(), rest.as<T>(), singular_ ? 0 : above});
    });
  });
}

void BandChase::step() {
  const Range columns{column, std::min(column + chunk_, shape().n - shape().shift)};
  context_.scheduler().run(Task{{},
                                [&](Queue& queue) {
                                  if (context_.workers().rank() == 0) chase(queue, columns);
                                },
                                work_share(shape().n, columns, 2)});
  for (const Side side : {Side::right, Side::left}) {
    reflectors_[side]->columns.deal(context_, columns, buffers.reflectors[side]);
  }
  column = columns.end;
}

void BandChase::finish(ColumnBlocks& band) const {
  const Index n = shape().n;
  band.store(context_, {0, n}, [&](Queue& queue, Range /*rows*/, Range cols, AnyView part) {
    extract_band(queue, buffers.a({cols.begin, n}, cols), part);
  });
}

}  // namespace eigenstream
