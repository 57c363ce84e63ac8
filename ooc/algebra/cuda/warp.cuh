// Warp-level and inter-block primitives on the four scalar types.
#pragma once

#include <cuda/atomic>

#include "ooc/core/scalar.hpp"

namespace eigenstream::cuda {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xFFFFFFFFU;

/// Applies a function of one real number to each part.
template <Scalar T, class Function>
__device__ __forceinline__ T by_parts(T x, Function function) {
  if constexpr (is_complex<T>) {
    return {function(x.re), function(x.im)};
  } else {
    return function(x);
  }
}

template <Scalar T>
__device__ __forceinline__ T from_lane(T x, int lane) {
  return by_parts(x, [=](Real<T> part) { return __shfl_sync(whole_warp, part, lane); });
}

template <Scalar T>
__device__ __forceinline__ T from_partner(T x, int mask) {
  return by_parts(x, [=](Real<T> part) { return __shfl_xor_sync(whole_warp, part, mask); });
}

/// Every lane gets the same bits.
template <Scalar T>
__device__ __forceinline__ T warp_sum(T x) {
#pragma unroll
  for (int mask = warp_size / 2; mask > 0; mask /= 2) x += from_partner(x, mask);
  return x;
}

/// Sums `count` values over the warp at once, halving their number with each exchange. Lane l gets the total of value
/// l / (32 / count). Destroys `x`.
template <int count, Scalar T>
__device__ __forceinline__ T warp_sums(T (&x)[count], int lane) {
  int mask = warp_size / 2;
#pragma unroll
  for (int half = count / 2; half > 0; half /= 2, mask /= 2) {
    const bool upper = (lane & mask) != 0;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const T kept = upper ? x[i + half] : x[i];
      x[i] = kept + from_partner(upper ? x[i] : x[i + half], mask);
    }
  }
#pragma unroll
  for (; mask > 0; mask /= 2) x[0] += from_partner(x[0], mask);
  return x[0];
}

/// Reads past the multiprocessor's own cache, which does not see other blocks' writes.
template <Scalar T>
__device__ __forceinline__ T load_fresh(const T* address) {
  if constexpr (std::same_as<T, Complex128>) {
    const double2 pair = __ldcg(reinterpret_cast<const double2*>(address));
    return {pair.x, pair.y};
  } else if constexpr (std::same_as<T, Complex64>) {
    const float2 pair = __ldcg(reinterpret_cast<const float2*>(address));
    return {pair.x, pair.y};
  } else {
    return __ldcg(address);
  }
}

using Counter = ::cuda::atomic_ref<unsigned, ::cuda::thread_scope_device>;

/// Makes visible the writes of every thread that has synchronized with this one, then the new count.
__device__ __forceinline__ void publish(unsigned& counter, unsigned count) {
  Counter(counter).store(count, ::cuda::memory_order_release);
}

/// Returns the count that it saw.
__device__ __forceinline__ unsigned await(unsigned& counter, unsigned count) {
  unsigned seen = 0;
  do {
    seen = Counter(counter).load(::cuda::memory_order_acquire);
  } while (seen < count);
  return seen;
}

}  // namespace eigenstream::cuda
