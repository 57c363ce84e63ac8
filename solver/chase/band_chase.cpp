#include "solver/chase/band_chase.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/checkpoint/saved_matrix.hpp"
#include "ooc/device/launch.hpp"
#include "solver/chase/narrowing_kernels.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {

ChaseBuffers::ChaseBuffers(Layout& layout, const ProblemSize& problem, const BandShape& shape, Index chunk) {
  const Index height = shape.above + shape.below;
  const Index cols = shape.n + shape.padding;
  const Index entry = size_of(problem.type);
  storage = {layout.take_bytes(height * cols * entry).data(), height, cols, height, problem.type};
  if (storage.data != nullptr) a = {storage.data + shape.above * entry, shape.n, shape.n, height - 1, problem.type};
  for (const Side side : problem.sides()) reflectors[side] = layout.take(shape.n, chunk, problem.type);
}

BandChase::BandChase(Solve& solve, const BandShape& shape, BySide<Reflectors>& reflectors)
    : above(shape.above),
      buffers(solve.context, solve.problem, solve.leads() ? shape : BandShape{}, solve.blocking().chunk),
      solve_(solve),
      reflectors_(reflectors) {}

void BandChase::insert(ColumnBlocks band) {
  fill_zero(context().compute(), buffers.storage);
  band.read(context(), [&](Queue& queue, Range /*rows*/, Range cols, AnyView part) {
    const AnyView rest = buffers.a({cols.begin, shape().n}, {cols.begin, shape().n});
    dispatch(part.type, [&]<Scalar T>() {
      launch(queue, {part.rows, part.cols}, kernels::InsertBand<T>{part.as<T>(), rest.as<T>(), singular() ? 0 : above});
    });
  });
}

void BandChase::run(ColumnBlocks band, Phase phase) {
  insert(std::move(band));
  // Saved by diagonals, with the main one as row 0.
  const AnyView storage = buffers.storage;
  const Range diagonals = Range{0, storage.rows} - above;
  const Range all{0, storage.cols};
  const auto saved = [&] { return SavedMatrix(context(), solve_.store(), "chase", shape().n); };
  if (solve_.resumes(phase)) saved().restore(diagonals, all, storage);
  solve_.restore_tracked();

  solve_.begin_steps();
  const Range rest{solve_.resumes(phase) ? solve_.start_column() : 0, shape().n - shape().shift};
  for (const Range columns : split(rest, solve_.blocking().chunk)) {
    const auto sweep = [&](Queue& queue) {
      if (solve_.leads()) chase(queue, columns);
    };
    context().scheduler().run(Task{{}, sweep, work_share(shape().n, columns, 2)});
    for (const Side side : {Side::right, Side::left})
      reflectors_[side].columns.deal(context(), columns, buffers.reflectors[side]);
    solve_.pause({phase, columns.end, storage.rows * storage.cols * size_of(storage.type),
                  [&] { saved().save(diagonals, all, storage, CheckpointStore::Lifetime::passing); }});
  }
}

ColumnBlocks BandChase::narrowed() const {
  const Index n = shape().n;
  ColumnBlocks band = empty_band(solve_, shape().shift);
  band.store(context(), {0, n}, [&](Queue& queue, Range /*rows*/, Range cols, AnyView part) {
    extract_band(queue, buffers.a({cols.begin, n}, cols), part);
  });
  return band;
}

}  // namespace eigenstream
