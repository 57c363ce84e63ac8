// The cuBLAS and cuSOLVER routines that only the solvers call, as their namesakes in ooc/device/cpu/lapack.hpp.
#pragma once

#include "ooc/device/cpu/lapack.hpp"

namespace eigenstream::cuda {

void solve_triangular(Queue& queue, bool from_left, Op op, AnyConstView lower, AnyView x);

/// By Xgesvd: before CUDA 13.3, Xgesvdp is wrong on ill-conditioned input. solve_svd blocks until it is solved.
Index svd_workspace_bytes(Queue& queue, const cpu::DenseSvd& problem);
void solve_svd(Queue& queue, const cpu::DenseSvd& problem, std::span<std::byte> workspace);

}  // namespace eigenstream::cuda
