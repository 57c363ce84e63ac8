// cuSOLVER's routines for large items, on the matrices that a kernel has loaded.
#pragma once

#include <span>

#include "batch/dense/core/chunk.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::batch {

/// The device memory that call_cusolver needs for `count` items.
Index cusolver_bytes(cuda::CudaQueue& queue, const core::Recipe& recipe, Index count);

/// Each operand's matrices follow one another without gaps. `info` gets a word for each item, which is 0 if it
/// converged. Waits for the queue if the library uses host memory.
void call_cusolver(cuda::CudaQueue& queue, const core::Recipe& recipe, Index count, core::LibraryOperands operands,
                   int* info, std::span<std::byte> workspace);

}  // namespace eigenstream::batch
