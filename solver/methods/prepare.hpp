// What the direct and the vendor methods share at both ends: the matrix that they diagonalize, and its values.
#pragma once

#include "solver/methods/methods.hpp"

namespace eigenstream {

class Preparation {
 public:
  Preparation(const SolverJob& job, Checkpointer& steps) : job_(job), steps_(steps) {}

  /// The tile for a matrix that is to be gathered whole, into `reserved` bytes that are yet to be taken.
  Index tile_of_whole_matrix(Index reserved) const;

  /// Collective. Fills `matrix` with the input, reduced to a standard problem if there is an overlap matrix. A
  /// checkpoint that is further on leaves `matrix` alone.
  void load(TiledMatrix& matrix);

  /// From all the values of that matrix.
  SolverResult select(std::span<const double> spectrum) const;

  /// Collective. Opens the outputs, and reads the overlap matrix again for the check.
  WriterJob writer_job(std::span<const double> spectrum, Range wanted) const;

 private:
  const SolverJob& job_;
  Checkpointer& steps_;
  Fingerprint fingerprint_;
  std::shared_ptr<OverlapFactor> factor_;
};

}  // namespace eigenstream
