// What a caller gives a solve so that it can be stopped and resumed, and what it can ask of a checkpoint.
#pragma once

#include <memory>

#include "ooc/checkpoint/stop.hpp"
#include "ooc/checkpoint/store.hpp"
#include "solver/types.hpp"

namespace eigenstream {

/// One for each worker. The solve continues the store's checkpoint if it has one, which takes a plan made with its
/// resume point, and stops by throwing an error with the code `interrupted`.
struct Checkpoints {
  CheckpointStore& store;
  StopOptions stop;
  /// Reads back what the sink of eigenvectors, or of U, holds. When resuming, every sink must keep what it held.
  std::function<std::unique_ptr<Source>()> read_vectors;
  std::function<void(const std::string&)> log = [](const std::string& /*line*/) {};
  std::function<std::unique_ptr<Source>()> read_vh;  ///< as a k × cols matrix
  /// Called on worker 0 when the run turns to another plan.
  std::function<void(const SolverPlan&)> replanned = [](const SolverPlan& /*plan*/) {};

  // For a solve that is one of a series.
  Index written = 0;                ///< vectors that the earlier ones left in the sink
  std::function<void()> also_save;  ///< on worker 0, in every checkpoint
};

ResumePoint resume_point(const CheckpointNumbers& numbers);
CheckpointNumbers numbers_of(const ResumePoint& point);

/// Such as "dense_to_band, column 512".
std::string describe(const ResumePoint& point);

/// The plan without the stages that `point` has behind it.
SolverPlan drop_finished_stages(const ResumePoint& point, SolverPlan plan);

}  // namespace eigenstream
