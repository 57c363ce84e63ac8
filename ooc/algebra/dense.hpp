// The vendor's in-memory solvers, each with its workspace taken from the arena.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "ooc/device/cpu/lapack.hpp"

namespace eigenstream {

/// Both block until the problem is solved, and return its values.
std::vector<double> solve_in_memory(Context& context, const DenseEigenproblem& problem);
std::vector<double> solve_in_memory(Context& context, const cpu::DenseSvd& problem);

/// For a plan. Only a live cuSOLVER handle can say exactly, so on a GPU they are generous.
Index dense_eig_bytes(DeviceKind kind, Index n, ScalarType type, bool vectors);
Index dense_svd_bytes(DeviceKind kind, Index rows, Index cols, ScalarType type, bool vectors);

}  // namespace eigenstream
