#include "solver/state/solve.hpp"

#include "ooc/checkpoint/saved_matrix.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

/// Calls `work` in a task for this worker's part of `cols`.
void for_each_own_block(Context& context, const ColumnBlocks& blocks, Range cols, Access access,
                        const std::function<void(const ColumnBlock&, Range cols)>& work) {
  Sweep sweep;
  for (const ColumnBlock& block : blocks.blocks()) {
    const Range shared = intersect(block.cols, cols);
    if (shared.empty() || !block.tile) continue;
    sweep.push_back({{block.tile.use(access)}, [&, shared](Queue& /*queue*/) { work(block, shared); }});
  }
  context.scheduler().run(sweep);
}

bool suits(const Blocking& blocking, const ResumePoint& point, Index n) {
  if (point.phase <= Phase::iterations) return true;
  if (point.panel != blocking.panel) return false;
  return point.phase < Phase::dense_to_band || (point.wide_band == blocking.wide_band && point.band == blocking.band &&
                                                point.block_multiple(n) % blocking.block == 0);
}

}  // namespace

Solve::Solve(const SolveSetup& setup) : SolveSetup(setup) {
  if (checkpoints == nullptr) return;
  start_ = resume_point(store().numbers());
  if (start_.phase == Phase::iterations && plan.method != Method::iterative && plan.method != Method::sparse)
    start_ = {};
  saved_ = start_;
  if (checkpoints->also_save) extras_.push_back(checkpoints->also_save);
  if (!suits(blocking(), start_, problem.n)) {
    throw usage_error("the plan was not made for the checkpoint", "run the same command again");
  }
  pauser_.emplace(context.workers(), store(), checkpoints->stop, checkpoints->log);
}

void Solve::begin_steps(double seconds) {
  if (pauser_) pauser_->begin_steps(seconds);
}

void Solve::track(std::string name, ColumnBlocks& blocks, Phase phase) {
  tracked_.push_back({std::move(name), &blocks, phase});
}

Index Solve::finished(const Tracked& set, const ResumePoint& at) const {
  if (at.phase == set.phase) return at.column;
  return at.phase > set.phase ? problem.n : 0;
}

void Solve::restore_tracked() {
  for (Tracked& set : tracked_) {
    if (!set.restored && finished(set, start_) > 0) restore_columns(set.name, *set.blocks, finished(set, start_));
    set.restored = true;
  }
}

Pause Solve::pause_at(const State& state) {
  const Blocking& sizes = blocking();
  const ResumePoint point{state.phase, state.column, sizes.wide_band,     sizes.band,
                          sizes.leaf,  sizes.panel,  checkpoints->written};
  Index bytes = state.unsaved_bytes;
  for (const Tracked& set : tracked_) {
    const Range unsaved{finished(set, saved_), finished(set, point)};
    for (const ColumnBlock& block : set.blocks->blocks()) {
      if (block.tile) bytes += block.rows.size() * intersect(block.cols, unsaved).size() * size_of(problem.type);
    }
  }
  return {describe(point), numbers_of(point), bytes, [this, &state, point] {
            context.device().synchronize();
            if (state.save) state.save();
            for (const Tracked& set : tracked_) save_columns(set.name, *set.blocks, finished(set, point));
            for (const auto& save : extras_) {
              if (leads()) save();
            }
            saved_ = point;
          }};
}

void Solve::pause(const State& state) {
  if (!pauser_) return;
  Pause here = pause_at(state);
  // Once a tall QR has all its blocks, the later steps add nothing to its checkpoint.
  if (state.phase == Phase::tall_qr && holds(state)) here.save = {};
  pauser_->pause(here);
}

void Solve::read_input(const Source& input, const State& state, const std::function<void(const Source&)>& work) {
  if (!pauser_) return work(input);
  Pause before = pause_at(state);
  if (state.phase != Phase::load && holds(state)) before.save = {};
  pauser_->read_input(input, before, work);
}

void Solve::save_columns(const std::string& name, const ColumnBlocks& blocks, Index end) const {
  SavedMatrix saved(context, store(), name, problem.rows());
  saved.keep();
  for_each_own_block(context, blocks, {saved.columns(), end}, Access::read, [&](const ColumnBlock& block, Range cols) {
    saved.save(block.rows, cols, block.tile.view().col_range(cols - block.cols.begin),
               CheckpointStore::Lifetime::lasting);
  });
}

void Solve::restore_columns(const std::string& name, ColumnBlocks& blocks, Index end) const {
  SavedMatrix saved(context, store(), name, problem.rows());
  for_each_own_block(context, blocks, {0, end}, Access::overwrite, [&](const ColumnBlock& block, Range /*cols*/) {
    saved.restore(block.rows, block.cols, block.tile.view());
  });
}

void Solve::save_trailing(const TiledMatrix& matrix, Corner from) const {
  SavedMatrix saved(context, store(), "matrix", matrix.rows);
  matrix.sweep(context, from, Access::read, [&](Queue& /*queue*/, Range rows, Range cols, AnyView block) {
    saved.save(rows, cols, block, CheckpointStore::Lifetime::passing);
  });
}

void Solve::restore_trailing(TiledMatrix& matrix, Corner from) const {
  SavedMatrix saved(context, store(), "matrix", matrix.rows);
  matrix.drop_before(from.col);
  matrix.sweep(context, from, Access::overwrite, [&](Queue& /*queue*/, Range rows, Range cols, AnyView block) {
    // A tile on the diagonal is held in full, and may be larger than those saved.
    if (matrix.hermitian) saved.restore_adjoint(intersect(rows, cols), cols, block);
    saved.restore(rows, cols, block);
  });
}

void Solve::put_once(const std::string& name, std::span<const std::byte> bytes) const {
  if (!store().keep(name)) store().put(name, bytes, CheckpointStore::Lifetime::lasting);
}

AnyMatrix Solve::read_matrix(const std::string& name, Index rows) const {
  if (!store().contains(name) || store().size(name) == 0) return {};
  const ScalarType type = problem.type;
  AnyMatrix matrix(rows, store().size(name) / (rows * size_of(type)), type);
  store().read(name, matrix.bytes());
  return matrix;
}

}  // namespace eigenstream
