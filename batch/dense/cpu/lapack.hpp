// LAPACK's routines for one large item, on the matrices that a kernel has loaded.
#pragma once

#include <span>

#include "batch/dense/core/chunk.hpp"

namespace eigenstream::batch {

/// The matrices are column-major with no gaps. False if an iteration failed.
bool call_lapack(const core::Recipe& recipe, core::LibraryOperands operands, std::span<std::byte> workspace);

}  // namespace eigenstream::batch
