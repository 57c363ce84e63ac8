// Jobs that are a plain decomposition with further steps around it. Those steps serve items of any size and method.
#pragma once

#include <span>

#include "batch/dense/core/chunk.hpp"
#include "ooc/device/device.hpp"

namespace eigenstream::batch::staged {

/// As run_kernels, for the plain decomposition.
template <Scalar T>
using PlainKernels = void (*)(Queue&, const core::Chunk<T>&, std::span<std::byte>);

/// With an overlap matrix: the problem that is left once B has been factored.
core::Recipe standard_recipe(core::Recipe recipe);

/// What so many pencils take beside that problem's workspace.
Index pencil_bytes(const core::Recipe& recipe, Index count);

/// The workspace holds the chunk's pencil_bytes, and `solve` gets the rest.
template <Scalar T>
void solve_pencils(Queue& queue, const core::Chunk<T>& chunk, std::span<std::byte> workspace, PlainKernels<T> solve,
                   bool starts_tally);

Index completion_bytes(const core::Recipe& recipe, Index count);

/// After a thin SVD, fills the other columns of a square U, and checks them.
template <Scalar T>
void complete_bases(Queue& queue, const core::Chunk<T>& chunk, std::span<std::byte> workspace);

}  // namespace eigenstream::batch::staged
