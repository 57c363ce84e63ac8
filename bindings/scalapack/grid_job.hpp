// A job on the processes of a BLACS grid: which of them work, on what part of their nodes, and what they keep for the
// next call.
#pragma once

#include "bindings/c/session.hpp"
#include "bindings/scalapack/windows.hpp"
#include "mpi/grid_share.hpp"

namespace eigenstream::library {

/// Collective over the grid of that matrix.
std::unique_ptr<Communicator> processes_of_grid(const Submatrix& matrix);

/// Collective over the same grid. True if the settings name the CPU, or name no device and some rank sees no GPU.
bool is_left_with_cpus(const Submatrix& matrix);

class GridJob {
 public:
  /// Runs on each working rank, with a window for each operand, and returns the values.
  using Solver = std::function<std::vector<double>(Session&, std::span<SubmatrixWindow>)>;

  /// Collective. Starts no device.
  GridJob(Communicator& processes, Index order);

  bool on_gpus() const { return share_.on_gpus; }
  double node_part() const { return share_.part; }

  /// Collective. Every rank gets the values, and the findings' figures of the check. With `stays_warm`, the devices are
  /// those of the last such job, if it was on the same processes.
  std::vector<double> run(ScalarType type, const std::vector<Operand>& operands, bool stays_warm, const Solver& solver);

  Findings findings;
  int workers = 0;  ///< the ranks that worked

 private:
  void share_results(std::vector<double>& values);

  Communicator& processes_;
  ResourceRequest request_;
  GridShare share_;
};

}  // namespace eigenstream::library
