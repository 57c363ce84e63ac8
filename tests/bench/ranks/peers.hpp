// The distributed solvers that ranks_bench times beside eigenstream.
#pragma once

#include <functional>

#include "mpi/blacs.hpp"

namespace eigenstream::bench {

/// One rank's part of a problem in the block-cyclic layout.
struct CyclicProblem {
  /// Collective. Takes this rank's blocks from the whole matrix.
  CyclicProblem(Communicator& ranks, View<const double> whole, Index wanted);

  /// Collective: the wanted vectors, whole on every rank.
  Matrix<double> gather_vectors() const;

  Communicator& processes;
  Index count;  ///< of the lowest eigenpairs, which are wanted
  BlockCyclicMatrix layout;
  BlacsGrid grid;
  Matrix<double> matrix;  ///< both triangles; a solver destroys it
  Matrix<double> vectors;
  std::vector<double> values;
};

/// Collective. Sets up a solver with its workspace, and returns the call that is to be timed.
using Peer = std::function<std::function<void()>(CyclicProblem&)>;

std::function<void()> prepare_pdsyevr(CyclicProblem& problem);
std::function<void()> prepare_pdsyevx(CyclicProblem& problem);
std::function<void()> prepare_pdsyevd(CyclicProblem& problem);

/// `kernel` is for the 2-stage solver; 0 stands for the 1-stage one.
std::function<void()> prepare_elpa(CyclicProblem& problem, int kernel);

/// The CPU kernels of the 2-stage solver that ELPA was built with.
std::vector<int> elpa_kernels();

}  // namespace eigenstream::bench
