// The kernels that a job runs on each chunk, in their order.
#pragma once

#include "batch/dense/core/check.hpp"
#include "batch/dense/core/eig.hpp"
#include "batch/dense/core/lu.hpp"
#include "batch/dense/core/svd.hpp"

namespace eigenstream::batch::core {

/// Names a kernel as a value.
template <template <class, Scalar> class Named>
struct Use {
  template <class Crew, Scalar T>
  using Kernel = Named<Crew, T>;
};

/// Calls `run(Use<kernel>, chunk)` for the job's solver, and again for the items that mixed precision leaves.
template <Scalar T, class Run>
void for_each_solver(Chunk<T> chunk, const Run& run) {
  if (chunk.problem == Problem::svd) return run(Use<Svd>{}, chunk);
  if (chunk.problem == Problem::eig) return run(Use<Eig>{}, chunk);
  if constexpr (std::same_as<Real<T>, double>) {
    if (chunk.mixed) run(Use<MixedLu>{}, chunk);
  }
  chunk.redo = chunk.mixed;
  run(Use<PlainLu>{}, chunk);
}

}  // namespace eigenstream::batch::core
