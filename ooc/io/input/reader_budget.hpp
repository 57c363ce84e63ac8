// How a worker's host budget is shared between a solver and an input that cannot be read in place.
#pragma once

#include "ooc/core/resources.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// The reader has one part in this many.
constexpr Index reader_share = 4;

/// What is left of `worker` once the reader of `matrix` has its part of the host budget, if it needs one.
inline Resources beside_reader(const MatrixInfo& matrix, Resources worker) {
  if (matrix.decoded.memory + matrix.decoded.scratch > 0) worker.host_bytes -= worker.host_bytes / reader_share;
  return worker;
}

}  // namespace eigenstream
