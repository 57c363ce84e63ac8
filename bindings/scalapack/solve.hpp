// What every ScaLAPACK routine does under either of its names, once it is not a query.
#pragma once

#include "bindings/scalapack/arguments.hpp"

namespace eigenstream::library {

struct GridOutcome {
  int info = 0;
  bool on_gpus = false;
  int workers = 0;
  double node_part = 1;  ///< that the grid has of this rank's node
};

/// Collective over the grid of `a`. All get the same outcome, and the thread's findings say why `info` is not 0.
GridOutcome solve_on_grid(const Request& request, Manners manners);

}  // namespace eigenstream::library
