// What a GPU's two fast LU kernels share. They scale, pivot and estimate the condition as core/lu.hpp does. They also
// make the probe check, from checksums of the item's columns, since reading an item again would take as long as its LU.
#pragma once

#include "batch/check/condition.hpp"
#include "batch/dense/core/check.hpp"
#include "batch/dense/cuda/block_team.cuh"

namespace eigenstream::batch {

constexpr unsigned whole_warp = ~0U;

/// Registers can be indexed only by constants.
template <int count, class Body>
__device__ __forceinline__ void unrolled(const Body& body) {
#pragma unroll
  for (int k = 0; k < count; ++k) body(k);
}

/// From one of the `lanes` neighbouring lanes that this one is among.
template <int lanes, class Value>
__device__ Value from_lane(Value x, int lane) {
  if constexpr (lanes == 1) {
    return x;
  } else if constexpr (core::is_pair<Value>) {
    return {from_lane<lanes>(x.re, lane), from_lane<lanes>(x.im, lane)};
  } else {
    return __shfl_sync(whole_warp, x, lane, lanes);
  }
}

template <int lanes, class Value, class Operation>
__device__ Value over_lanes(Value x, Operation operation) {
#pragma unroll
  for (int distance = 1; distance < lanes; distance *= 2) x = operation(x, from_lane<lanes>(x, threadIdx.x ^ distance));
  return x;
}

struct Larger {
  template <class Value>
  __device__ Value operator()(Value a, Value b) const {
    return core::larger(a, b);
  }
};

template <Scalar T>
class CheckedLu {
 protected:
  using V = Real<T>;
  using N = core::NumberOf<core::Team<int>, T>;

  /// wᵀ·v and |w|ᵀ·|v|, for a vector v and the probe's weights w.
  struct alignas(2 * sizeof(V)) Checksum {
    N sum{};
    V size = 0;

    __device__ void add(N entry, V weight) {
      sum = sum + entry * weight;
      size += core::absolute(entry) * core::absolute(weight);
    }

    /// From the checksum of b toward that of b − A·x, by a column of A and its unknown.
    __device__ void subtract(Checksum column, N unknown) {
      sum = sum - column.sum * unknown;
      size += column.size * core::absolute(unknown);
    }
  };

  /// An item past the end repeats the last, and writes nothing.
  __device__ CheckedLu(const core::Chunk<T>& items, Index number)
      : chunk(items),
        item(std::min(number, items.count - 1)),
        live(number < items.count && (!items.redo || core::awaits_redo(items.status[item]))),
        n(static_cast<int>(items.rows)) {}

  /// So small that no checksum of finite unknowns overflows.
  __device__ static V weight(int row) { return core::Probe<V>{0, 0, V{0x1p-24}}(row); }

  __device__ static N number(T x) {
    return core::from_lanes<N>([x](int /*lane*/) { return x; });
  }

  /// The exponent and leading digits of the largest part, as an integer that compares like its magnitude.
  template <class Value>
  __device__ static int leading_bits(Value x) {
    if constexpr (core::is_pair<Value>) {
      return core::larger(leading_bits(x.re), leading_bits(x.im));
    } else if constexpr (std::same_as<Value, double>) {
      return __double2hiint(x) & std::numeric_limits<int>::max();
    } else {
      return __float_as_int(x) & std::numeric_limits<int>::max();
    }
  }

  /// A number with those leading bits.
  __device__ static V magnitude_of(int bits) {
    if constexpr (std::same_as<V, double>) {
      return __hiloint2double(bits, 0);
    } else {
      return __int_as_float(bits);
    }
  }

  /// The scale that brings the largest of some given entries near 1.
  __device__ V scale_for(int top_bits) {
    top_given_ = core::larger(top_given_, top_bits);
    return core::unit_scale(magnitude_of(top_bits));
  }

  /// The row's number in the last bits makes the largest key unique, and costs the pivot 2⁻¹² of its size at most.
  __device__ static int pivot_key(N entry, int row) { return (leading_bits(core::absolute(entry)) | 255) - row; }
  __device__ static int row_of_key(int key) { return ~key & 255; }

  __device__ void store(N entry, T* place, bool wanted) {
    top_stored_ = core::larger(top_stored_, leading_bits(entry));
    if (wanted) *place = core::lane_of(entry, 0);
  }

  /// |wᵀ·(b − A·x)| / |w|ᵀ·(|b| + |A|·|x|). Only exact scalings lie between these numbers and the stored ones.
  __device__ void judge(Checksum residual) {
    const auto quotient = static_cast<float>(core::peak(residual.sum) * core::quick_reciprocal(residual.size));
    error_ = core::larger(error_, residual.size == 0 ? 0 : core::peak(quotient));
  }

  /// By all `threads` of the item, over which `largest` reduces. It orders their stores. The errors of n rows cancel in
  /// a checksum by about √n, which is made up for here.
  template <class Largest>
  __device__ void conclude(bool singular, int thread, int threads, const Largest& largest) {
    const int infinite = leading_bits(std::numeric_limits<V>::infinity());
    // Errors are not negative, so their bits compare as they do. The bits of NaN rank the failures above them.
    constexpr int top = std::numeric_limits<int>::max();
    int worst = chunk.verify == Verify::none ? 0 : __float_as_int(error_ * std::sqrt(static_cast<float>(n)));
    if (top_stored_ >= infinite) worst = top - 2;
    if (singular) worst = top - 1;
    if (top_given_ >= infinite) worst = top;
    worst = largest(worst);
    if (!live) return;
    const float error = __int_as_float(worst);
    Status status = chunk.mixed ? core::redone : Status::good;
    if (error > chunk.bound) status = Status::inaccurate;
    if (worst == top - 2) status = Status::overflow;
    if (worst == top - 1) status = Status::singular;
    if (worst == top) status = Status::not_finite;
    if (thread == 0) {
      chunk.status[item] = status;
      add_to_tally(*chunk.tally, {status > Status::good ? 0 : error, 0, status == Status::good ? 0 : 1});
    }
    if (status > Status::good) core::fill_with_nan(chunk.left, item, core::below(n), {thread, chunk.sides, threads});
  }

  const core::Chunk<T>& chunk;
  Index item;
  bool live;
  int n;

 private:
  int top_given_ = 0;
  int top_stored_ = 0;
  float error_ = 0;
};

}  // namespace eigenstream::batch
