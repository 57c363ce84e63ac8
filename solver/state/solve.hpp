// One worker's solve in progress: its engine and plan, and the parts of its checkpoints that all stages share.
// docs/checkpoints.md lists the pieces.
#pragma once

#include "ooc/checkpoint/pause.hpp"
#include "solver/state/checkpoints.hpp"
#include "solver/state/column_blocks.hpp"
#include "solver/state/tiled_matrix.hpp"

namespace eigenstream {

struct SolveSetup {
  Context& context;
  ProblemSize problem;
  const SolverPlan& plan;
  Checkpoints* checkpoints = nullptr;

  const Blocking& blocking() const { return plan.blocking; }
  bool leads() const { return context.workers().rank() == 0; }
};

/// The name of a piece that each side of an SVD has.
inline std::string sided(const std::string& name, Side side) { return side == Side::left ? "left " + name : name; }

class Solve : public SolveSetup {
 public:
  explicit Solve(const SolveSetup& setup);

  /// What a phase has in progress.
  struct State {
    Phase phase = Phase::load;
    Index column = 0;
    Index unsaved_bytes = 0;  ///< of this worker, beside the tracked columns
    std::function<void()> save;
  };

  /// Whether a phase still has work to do.
  bool runs(Phase phase) const { return start_.phase <= phase; }
  bool resumes(Phase phase) const { return start_.phase == phase; }
  Index start_column() const { return start_.column; }
  CheckpointStore& store() const { return checkpoints->store; }

  /// The time since the last step was none of a step's. The steps that follow are expected to take `seconds`.
  void begin_steps(double seconds = 0);
  /// Collective, between steps. Writes a checkpoint if one is due, and throws if the run is to stop.
  void pause(const State& state);
  /// Collective. Runs `work` on an input whose reads give way to a signal, and then leaves a checkpoint of `state`.
  void read_input(const Source& input, const State& state, const std::function<void(const Source&)>& work);

  /// Has every checkpoint hold the columns that `phase` has finished. They never change, so each is written once.
  void track(std::string name, ColumnBlocks& blocks, Phase phase);
  /// Reads back those that have been tracked since the last call.
  void restore_tracked();
  /// Has every later checkpoint call `save` on worker 0.
  void also_save(std::function<void()> save) { extras_.push_back(std::move(save)); }

  void save_columns(const std::string& name, const ColumnBlocks& blocks, Index end) const;
  void restore_columns(const std::string& name, ColumnBlocks& blocks, Index end) const;
  void save_trailing(const TiledMatrix& matrix, Corner from) const;
  void restore_trailing(TiledMatrix& matrix, Corner from) const;

  /// For data that never change.
  void put_once(const std::string& name, std::span<const std::byte> bytes) const;

  template <class T>
  void put(const std::string& name, const T& value) const {
    store().put(name, std::as_bytes(std::span(&value, 1)), CheckpointStore::Lifetime::passing);
  }
  template <class T>
  T read(const std::string& name) const {
    T value;
    store().read(name, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  /// Empty if the checkpoint has no such piece.
  AnyMatrix read_matrix(const std::string& name, Index rows) const;

 private:
  struct Tracked {
    std::string name;
    ColumnBlocks* blocks;
    Phase phase;
    bool restored = false;
  };

  bool holds(const State& state) const { return saved_.phase == state.phase && saved_.column == state.column; }
  Index finished(const Tracked& set, const ResumePoint& at) const;
  Pause pause_at(const State& state);

  ResumePoint start_;
  ResumePoint saved_;
  std::optional<Pauser> pauser_;
  std::vector<Tracked> tracked_;
  std::vector<std::function<void()>> extras_;
};

}  // namespace eigenstream
