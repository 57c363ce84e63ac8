// The recurrence of conjugate gradients, in the type that its vectors have, between two looks at the true residual.
#pragma once

#include "solver/sparse/preconditioner.hpp"

namespace eigenstream::sparse {

/// Every call is collective.
class Recurrence {
 public:
  /// `exact` is the same matrix in double precision.
  Recurrence(StripMaker& maker, const CgVectors& vectors, const TiledRows& matrix, const TiledRows& exact,
             const CgOptions& options);

  bool streamed() const { return streamed_; }
  double shift() const { return shift_; }

  /// The error of an iterate is the larger of rᴴr and weight·‖D⁻¹r‖².
  struct Squares {
    double residual = 0;
    double scaled = 0;
    double error = 0;
  };

  /// r ← b − A·x, in double precision. The weight holds until the next call.
  Squares replace_residual(double weight);

  struct Run {
    std::vector<double> residuals;    ///< rᴴr after each iteration
    double error = 0;                 ///< after the last of them
    CgStep last;                      ///< the step along p
    std::optional<CgStep> breakdown;  ///< the step that could not be taken
  };

  /// After replace_residual, whose error exceeds the threshold: iterates until it no longer does, or `most` times,
  /// and updates x. With `conjugate` it goes on from the last run's direction. `progress` hears of the run
  /// now and then, at points where its iterate is x + d + α·p.
  Run run(double threshold, Index most, bool conjugate, const std::function<void(const Run&)>& progress);

  /// Ends a run whose x, d and p were restored from such a point, so that the next can go on from its direction.
  void resume(const CgStep& last);

 private:
  CgStep* step(Index k) const { return &vectors_.steps(k, 0); }
  void put_steps();
  void get_steps();
  void enqueue_step(Index k, double threshold, bool first, bool conjugate);
  Totals residual_totals(Index k) const;
  void finish_residual(Index k, Gate gate);
  void add_correction(double alpha);

  const StripMaker& maker_;
  Context& context_;
  const CgVectors& vectors_;
  const TiledRows& matrix_;
  const TiledRows& exact_;
  bool rounds_x_;
  bool jacobi_;
  double weight_ = 0;
  std::unique_ptr<Preconditioning> preconditioner_;
  bool streamed_;
  double shift_;
  std::array<CgStep, steps_at_once + 2> steps_;  ///< the host's copy: the last step taken, and then the one to take
};

}  // namespace eigenstream::sparse
