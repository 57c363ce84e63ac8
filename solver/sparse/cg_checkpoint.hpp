// What conjugate gradients keep in a checkpoint. docs/internals/checkpoint-format.md lists the pieces.
#pragma once

#include "ooc/checkpoint/pause.hpp"
#include "ooc/checkpoint/saved_matrix.hpp"
#include "solver/sparse/vectors.hpp"

namespace eigenstream::sparse {

/// The iteration for one right-hand side, beside its vectors. Errors are kept as their squares.
struct CgCourse {
  double aim = 0;   ///< for the recurrence's error
  double best = 0;  ///< of the true errors
  Index stalls = 0;
  double error = 0;  ///< the recurrence's, after `last`
  CgStep last;       ///< the step that went along p
};

/// One for each worker. All calls are collective.
class CgCheckpoints {
 public:
  /// `rows` are this worker's, of the whole system.
  CgCheckpoints(Context& context, Pauser& pauser, const CgVectors& vectors, Range rows);

  /// Whether the checkpoint was written after mixed precision had given way to double.
  bool resumes_in_double() const;

  /// Whether the run began with right-hand side c finished, or within its iteration.
  bool has_finished(Index c) const { return c < start_column_; }
  bool resumes(Index c) const { return c == start_column_ && resumes_iteration_; }

  /// Brings back the solution in x.
  CgColumn restore_finished(Index c);
  /// Brings back x, d and p.
  std::pair<CgColumn, CgCourse> restore_iteration();

  /// Every later checkpoint holds x as the solution of right-hand side c.
  void keep_solution(Index c);

  void begin_steps() { pauser_.begin_steps(); }
  /// After the `finished` right-hand sides, and within the next if it has a `course`.
  void pause(std::span<const CgColumn> finished, const CgColumn& current = {}, const CgCourse* course = nullptr);

 private:
  SavedMatrix saved(const char* name) const { return {context_, pauser_.store(), name, 0}; }
  std::array<std::pair<const char*, const PartedVector*>, 3> iterates() const;
  void save(SavedMatrix& to, const PartedVector& vector, Index c, CheckpointStore::Lifetime lifetime) const;
  void restore(SavedMatrix& from, const PartedVector& vector, Index c) const;

  Context& context_;
  Pauser& pauser_;
  const CgVectors& vectors_;
  Range rows_;
  SavedMatrix solutions_;
  Index start_column_;
  bool resumes_iteration_;
};

}  // namespace eigenstream::sparse
