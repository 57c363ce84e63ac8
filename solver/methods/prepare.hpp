// What the direct and the vendor methods share at both ends: the matrix that they diagonalize, and its values.
#pragma once

#include "solver/methods/methods.hpp"

namespace eigenstream {

class Preparation {
 public:
  Preparation(const SolverJob& job, Solve& solve) : job_(job), solve_(solve) {}

  /// Collective. The input, reduced to a standard problem if there is an overlap matrix. Its tiles are left unset if a
  /// checkpoint is further on.
  TiledMatrix load();

  /// From all the values of that matrix.
  SolverResult select(std::span<const double> spectrum) const;

  /// With an overlap matrix: gives a result with its indices the pencil's pass, norms and bound, and the reduction's
  /// error.
  void describe_pencil(SolverResult& result) const;

  double condition() const;  ///< of the overlap matrix

  /// Collective. Opens the outputs, and reads the overlap matrix again for the check.
  WriterJob writer_job(std::span<const double> spectrum, Range wanted) const;

  const Fingerprint& fingerprint() const { return fingerprint_; }

 private:
  Index tile() const;

  const SolverJob& job_;
  Solve& solve_;
  Fingerprint fingerprint_;
  std::shared_ptr<OverlapFactor> factor_;
};

}  // namespace eigenstream
