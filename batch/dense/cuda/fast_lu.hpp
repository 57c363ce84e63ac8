// A GPU's own kernels for solves and inverses whose items fit in registers or in shared memory.
#pragma once

#include "batch/dense/core/chunk.hpp"
#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::batch {

template <class Function>
void allow_shared_memory(Function kernel, const cuda::CudaQueue& queue) {
  // Always the same limit: other workers may be launching this kernel on this card.
  cuda::check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   narrow(queue.card().shared_bytes)),
              "give a kernel shared memory");
}

/// Queues the solver with its probe check, or returns false if the items are too large.
template <Scalar T>
bool launch_fast_lu(cuda::CudaQueue& queue, const core::Chunk<T>& chunk);

}  // namespace eigenstream::batch
