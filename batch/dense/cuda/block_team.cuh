// A GPU's team: a block, in which each of some items has a group of neighbouring threads for each of its columns.
#pragma once

#include "batch/dense/core/team.hpp"

namespace eigenstream::batch {

template <class Offset>
struct BlockTeam : core::Team<Offset> {
  /// A thread's number is member + width·(slot + slots·group), so that the items' entries alternate in the banks.
  __device__ BlockTeam(core::Formation formation, std::byte* working_memory) {
    const unsigned width = formation.width;
    const unsigned slots = blockDim.x / (formation.groups * width);
    this->groups = formation.groups;
    this->width = width;
    this->slots = slots;
    this->member = threadIdx.x & (width - 1);
    this->slot = threadIdx.x / width % slots;
    this->group = threadIdx.x / width / slots;
    this->memory = working_memory;
    mask_ = ~0U >> (32 - width) << (threadIdx.x & 31 & ~(width - 1));
    inner_lanes_ = __ballot_sync(~0U, this->member + 1 < this->width);
  }

  __device__ void sync() const { __syncthreads(); }
  __device__ bool any(bool found) const { return __syncthreads_or(found) != 0; }
  __device__ void sync_group() const {
    if (this->width > 1) __syncwarp(mask_);
  }

  /// A shuffle is several times as quick if all its threads name the same mask, which they may if the groups that are
  /// here together are whole.
  template <class... N>
  __device__ void sum_each(N&... x) const {
    const auto add_up = [&](unsigned mask) {
#pragma unroll 1
      for (int distance = 1; distance < this->width; distance *= 2) ((x = x + exchange(x, distance, mask)), ...);
    };
    const unsigned here = __activemask();
    if (((here ^ here >> 1) & inner_lanes_) == 0) {
      add_up(here);
    } else {
      add_up(mask_);
    }
  }

  template <class N>
  __device__ N sum(N x) const {
    sum_each(x);
    return x;
  }

  template <class V>
  __device__ V max(V x) const {
#pragma unroll 1
    for (int distance = 1; distance < this->width; distance *= 2) x = core::larger(x, exchange(x, distance, mask_));
    return x;
  }

  /// Of two members with equal keys, both keep the lower one's value.
  template <class V, class N>
  __device__ N at_max(V key, N value) const {
#pragma unroll 1
    for (int distance = 1; distance < this->width; distance *= 2) {
      const V other_key = exchange(key, distance, mask_);
      const N other = exchange(value, distance, mask_);
      if ((this->member & distance) == 0 ? other_key > key : !(key > other_key)) {
        key = other_key;
        value = other;
      }
    }
    return value;
  }

 private:
  template <class N>
  __device__ static N exchange(N x, int distance, unsigned mask) {
    if constexpr (core::is_pair<N>) {
      return {exchange(x.re, distance, mask), exchange(x.im, distance, mask)};
    } else {
      return __shfl_xor_sync(mask, x, distance);
    }
  }

  unsigned mask_;
  unsigned inner_lanes_;  ///< all but each group's last
};

/// Errors are not negative, so their bits compare as they do. Few threads find a larger one than is there.
__device__ inline void add_to_tally(core::Tally& tally, core::Tally found) {
  const auto raise = [](float& largest, float error) {
    if (error > largest) atomicMax(reinterpret_cast<int*>(&largest), __float_as_int(error));
  };
  raise(tally.residual, found.residual);
  raise(tally.orthogonality, found.orthogonality);
  if (found.exceptional != 0) tally.exceptional = 1;
}

/// For the whole of a kernel, blocks take the items in turn, each in the working memory that it is given. Before and
/// after a library's routine there is a block for each item, and `info` is what the routine has said of each.
template <class Use, class Crew, Scalar T>
__device__ void run_block(Crew team, const core::Chunk<T>& chunk, core::Phase phase = core::Phase::whole,
                          const int* info = nullptr) {
  const Index together = team.slots;
  const Index place = team.slot;
  if (phase != core::Phase::whole) {
    team.apart = true;
    team.slot = blockIdx.x;
    team.slots = gridDim.x;
  }
  for (Index first = blockIdx.x * together; first < chunk.count; first += gridDim.x * together) {
    team.start(chunk, first + place);
    if (!team.any(team.live != 0)) continue;
    typename Use::template Kernel<Crew, T> kernel(team, chunk);
    // A zero pivot is left for the condition estimate to find.
    if (phase == core::Phase::finish && !chunk.solves()) {
      kernel.raise(info[first] != 0, Status::unconverged);
      team.sync();
    }
    kernel.run(phase);
  }
  if (team.leads()) add_to_tally(*chunk.tally, team.tally);
}

}  // namespace eigenstream::batch
