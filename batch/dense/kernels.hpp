// Which kernels serve a job, how their threads are arranged, what memory they need, and running them on a queue.
#pragma once

#include <span>

#include "batch/dense/core/chunk.hpp"
#include "ooc/core/units.hpp"
#include "ooc/device/device.hpp"

namespace eigenstream::batch {

/// What `automatic` stands for.
Method usual_method(const core::Recipe& recipe, DeviceKind kind);

/// Whether the recipe's items go through the large solver's stages.
bool uses_stages(const core::Recipe& recipe);

/// Whether the recipe's eigenpairs come from QL where the project's own kernels find them.
bool uses_tridiagonal(const core::Recipe& recipe, DeviceKind kind);

/// The kernels run in any workspace from `least` on, and at full speed in `wanted`.
struct Demand {
  Index least = 0;
  Index wanted = 0;
};

Demand workspace_demand(const core::Recipe& recipe, const Resources& resources, Index count);

/// Queues everything that turns the chunk's inputs into its results, statuses and tally.
template <Scalar T>
void run_kernels(Queue& queue, const core::Chunk<T>& chunk, const Resources& resources, std::span<std::byte> workspace);

// For the two devices' sides of that.

enum class Step : std::uint8_t { solve, check };

constexpr int largest_team = 512;

/// Every card gives a block this much shared memory. Larger items have a workspace.
constexpr Index usual_shared_bytes = 48 * kibibyte;

/// In one batched call of cuSOLVER, whose workspace grows with them.
constexpr Index most_library_items = 4096;

core::Formation gpu_formation(const core::Recipe& recipe, Step step);

/// Working memory for one item.
Index working_bytes(const core::Recipe& recipe, Step step, core::Formation formation = {});

/// What LAPACK needs for one item beside that.
Index lapack_bytes(const core::Recipe& recipe);

template <Scalar T>
void run_on_cpu(const core::Chunk<T>& chunk, std::span<std::byte> workspace);

template <Scalar T>
void run_on_gpu(Queue& queue, const core::Chunk<T>& chunk, std::span<std::byte> workspace);

/// The items that a thread of this CPU takes at once.
int simd_lanes(const core::Recipe& recipe);

}  // namespace eigenstream::batch
