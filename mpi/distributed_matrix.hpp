// A caller's block-cyclic matrices as sources and sinks: any rank reads or writes any block, and nothing is copied
// whole.
#pragma once

#include <functional>
#include <span>

#include "mpi/block_cyclic.hpp"
#include "ooc/comm/communicator.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

class DistributedMatrix : public Source, public Sink {};

using DistributedWork = std::function<void(Communicator& processes, std::span<DistributedMatrix* const> matrices)>;

/// Collective. Runs `work` with the matrices, which may each have a grid of their own on any of the processes.
/// `work` runs on another thread, while this one serves the other ranks, and must use the communicator that it is
/// given: that of the ranks that say `works`. The others only serve their parts.
void with_distributed_matrices(Communicator& processes, std::span<const BlockCyclicMatrix> matrices,
                               const DistributedWork& work, bool works = true);

}  // namespace eigenstream
