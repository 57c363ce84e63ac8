// The methods behind solve_eig and solve_svd. Each is collective.
#pragma once

#include "solver/state/solve.hpp"
#include "solver/vectors/slab_writer.hpp"

namespace eigenstream {

class Projection;

/// An eigenproblem or an SVD, in the terms that the methods share.
struct Question {
  const Source& input;
  Subset subset;  ///< of singular values, the indices in descending order
  Triangle triangle = Triangle::both;
  Verify verify = Verify::probe;
  IterationLimits limits;
  Overlap* overlap = nullptr;
  /// Called at most once, when the number of vectors is known.
  std::function<VectorOutputs(Index count)> open_outputs;
  /// Collective. Sees the values before any vector is made, and may take some off their end. False ends the solve.
  std::function<bool(SolverResult&)> review;
  VectorFrame frame;
  Projection* projection = nullptr;  ///< for a problem with projected columns; the outputs then lead to it

  bool accepts(SolverResult& result) const { return !review || review(result); }
};

struct SolverJob : SolveSetup, Question {};

SolverResult solve_direct(const SolverJob& job);

/// One call of cuSOLVER or LAPACK, on worker 0.
SolverResult solve_vendor(const SolverJob& job);

/// p?syevd or p?heevd, in the ranks' host memory.
SolverResult solve_scalapack(const SolverJob& job);

/// Throws a usage error if the budgets, or the 32-bit sizes of ScaLAPACK, are too small.
SolverPlan plan_scalapack_method(const ProblemSize& problem, const Machine& machine);

}  // namespace eigenstream
