// A job that is a series of solves, each with a plan of its own, which share one checkpoint and one sink.
#pragma once

#include "solver/methods/methods.hpp"

namespace eigenstream {

class Series {
 public:
  Series(const SolverJob& whole, const EigOptions& given);

  /// What one solve has of its own.
  struct Part {
    const Source& matrix;
    Overlap* overlap = nullptr;
    Subset subset;
    bool vectors = true;
    std::function<VectorOutputs(Index count)> open_outputs;
    std::function<bool(SolverResult&)> review;
    VectorFrame frame;
  };

  /// Collective. Goes on from the checkpoint, if that has come any way.
  SolverResult solve(const Part& part);

  /// Has every checkpoint call `save` on worker 0, for what the series has finished.
  void remember(std::function<void(CheckpointStore&)> save) { savers_.push_back(std::move(save)); }

  /// Collective, between solves: drops the last one's part of the checkpoint. `written` vectors stay in the sink.
  void move_on(Index written = 0);

  /// The checkpoint, if it holds a piece of this name.
  const CheckpointStore* holding(const std::string& piece) const;

  /// Whether the checkpoint is within a solve.
  bool resumes() const { return resume().phase != Phase::load; }

  void log(const std::string& line) const;

  const SolverJob& job;
  const EigOptions& options;

 private:
  ResumePoint resume() const { return checkpoints_ ? resume_point(checkpoints_->store.numbers()) : ResumePoint{}; }
  bool iterates(const Part& part) const;
  SolverPlan plan_for(const Part& part, EigOptions own) const;
  void save() const;

  std::optional<Checkpoints> checkpoints_;
  std::vector<std::function<void(CheckpointStore&)>> savers_;
};

}  // namespace eigenstream
