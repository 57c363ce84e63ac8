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

BandChase::BandChase(Solve& solve, const BandShape& shape, BySide<Reflectors>& reflectors, Index convoy, Index pace)
    : above(shape.above),
      buffers(solve.context, solve.problem, solve.leads() || convoy > 0 ? shape : BandShape{}, solve.blocking().chunk),
      solve_(solve),
      reflectors_(reflectors),
      team_(convoy > 0 ? solve.problem.workers : 1),
      convoy_(team_ > 1 ? convoy : solve.blocking().chunk),
      pace_(pace),
      stored_columns_(shape.n + shape.padding) {}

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
  const AnyView storage = buffers.storage.col_range({0, solve_.leads() ? stored_columns_ : 0});
  const Range diagonals = Range{0, storage.rows} - above;
  const Range all{0, storage.cols};
  const auto saved = [&] { return SavedMatrix(context(), solve_.store(), "chase", shape().n); };
  if (solve_.resumes(phase)) saved().restore(diagonals, all, storage);
  solve_.restore_tracked();

  solve_.begin_steps();
  const Range rest{solve_.resumes(phase) ? solve_.start_column() : 0, shape().n - shape().shift};
  for (const Range columns : split(rest, team_ * solve_.blocking().chunk)) {
    Relay relay(shape(), stored_columns_, pace_, columns, convoy_, team_);
    run_relay(relay);
    deal_reflectors(relay, columns);
    solve_.pause({phase, columns.end, storage.rows * storage.cols * size_of(storage.type),
                  [&] { saved().save(diagonals, all, storage, CheckpointStore::Lifetime::passing); }});
  }
}

/// Worker 0 has the whole band before and after.
void BandChase::run_relay(Relay& relay) {
  const int rank = context().workers().rank();
  const auto pass = [&](Shipment& shipment, Range columns, int from, int to) {
    if (rank == from) shipment.send(to, buffers.storage.col_range(columns));
    if (rank == to) shipment.receive(from, buffers.storage.col_range(columns));
  };
  for (auto turns = relay.next_round(); !turns.empty(); turns = relay.next_round()) {
    const auto run_own_leg = [&](Queue& queue) {
      for (const Relay::Turn& turn : turns) {
        if (relay.runner(turn.convoy) != rank) continue;
        chase(queue, {turn.columns,
                      turn.waves,
                      {reflectors_of(turn.convoy, Side::right), reflectors_of(turn.convoy, Side::left)}});
      }
    };
    const Relay::Turn& oldest = turns.back();
    const bool ends = oldest.finished.end == stored_columns_;
    context().scheduler().run(Task{{}, run_own_leg, ends ? work_share(shape().n, oldest.columns, 2) : 0});
    if (!relayed()) continue;
    Shipment shipment;
    for (const Relay::Turn& turn : turns)
      pass(shipment, turn.finished, relay.runner(turn.convoy), relay.runner(turn.convoy + 1));
    if (ends) pass(shipment, oldest.columns, relay.runner(oldest.convoy), 0);
    shipment.exchange(context(), context().compute(), "pass band");
  }
}

AnyView BandChase::reflectors_of(Index convoy, Side side) const {
  const AnyView all = buffers.reflectors[side];
  return all.empty() ? all : all.col_range(Range{0, convoy_} + convoy / team_ * convoy_);
}

void BandChase::deal_reflectors(const Relay& relay, Range columns) const {
  for (const Side side : {Side::right, Side::left}) {
    const auto list = [&](Shipment& shipment, const ColumnBlock& block, Range cols, AnyView part) {
      for (Index convoy = (cols.begin - columns.begin) / convoy_; columns.begin + convoy * convoy_ < cols.end;
           ++convoy) {
        const Range made = relay.convoys()[convoy];
        const Range shared = intersect(made, cols);
        if (relay.runner(convoy) == context().workers().rank())
          shipment.send(block.owner, reflectors_of(convoy, side)(block.rows, shared - made.begin));
        if (block.tile) shipment.receive(relay.runner(convoy), part.col_range(shared - cols.begin));
      }
    };
    reflectors_[side].columns.collect(context(), Lane::compute, columns, list);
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
