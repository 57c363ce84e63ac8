// Eigenpairs and SVDs of items too large for one team: the large solver's stages take many of them at once.
#pragma once

#include <span>

#include "batch/dense/core/chunk.hpp"
#include "ooc/device/device.hpp"

namespace eigenstream::batch::staged {

/// The workspace in which so many items go through the stages together.
Index workspace_bytes(const core::Recipe& recipe, Index count);

/// As run_kernels. It takes the items in as few rounds as the workspace allows, which must hold one.
template <Scalar T>
void run(Queue& queue, const core::Chunk<T>& chunk, std::span<std::byte> workspace);

}  // namespace eigenstream::batch::staged
