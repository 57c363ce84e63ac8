// The sizes, the memory and the time of the sparse method.
#pragma once

#include "solver/iterative/krylov.hpp"

namespace eigenstream {

/// Of the polynomial between two steps of the iteration on products. A chain of 22 spins took 17 steps with 12, and 14
/// with 15 or 18.
constexpr Index filter_degree = 15;

/// The iteration multiplies the matrix itself, or solves with a factor in double precision.
enum class Route : std::uint8_t { products, factor };

/// The problem in the type that the route works in.
ProblemSize problem_on(Route route, ProblemSize problem);

/// For that many wanted values, where there is room.
Index widest_block(Route route, Index count);

/// The best sizes whose buffers fit in `bytes` on a worker with that many rows, if any do.
std::optional<KrylovSizes> sparse_sizes(Route route, const ProblemSize& problem, Index count, Index rows,
                                        DeviceKind kind, Index bytes);

/// The device memory that the strips need even to be streamed.
constexpr Index least_strip_bytes = Index{1} << 16;

/// Of one filtered step on products, and of ordering and factoring with this much work.
double product_step_seconds(const Machine& machine, const ProblemSize& problem, Index entries, Index width);
double ordering_seconds(Index entries);
double factor_seconds(const Machine& machine, double flops);

/// Empty if the device budget cannot hold a basis.
std::optional<SolverPlan> fit_sparse(const ProblemSize& problem, const Machine& machine, Index count, Index entries);

}  // namespace eigenstream
