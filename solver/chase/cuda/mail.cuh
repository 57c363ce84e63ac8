// Numbers that pass between running blocks with no fence. Each 32 bits of a number travel in one word with a stamp, so
// that a reader knows a new number by the number itself.
#pragma once

#include <cstring>

#include "ooc/algebra/cuda/warp.cuh"

namespace eigenstream::cuda {

template <Scalar T>
class Letter {
 public:
  __device__ __forceinline__ void post(T value, unsigned stamp) {
    unsigned parts[count];
    memcpy(parts, &value, sizeof(T));
#pragma unroll
    for (int i = 0; i < count; ++i) Word(words_[i]).store(Bits{stamp} << 32U | parts[i], ::cuda::memory_order_relaxed);
  }

  /// Waits for the number with this stamp.
  __device__ __forceinline__ T collect(unsigned stamp) {
    unsigned parts[count];
    for (bool whole = false; !whole;) {
      whole = true;
#pragma unroll
      for (int i = 0; i < count; ++i) {
        const Bits word = Word(words_[i]).load(::cuda::memory_order_relaxed);
        parts[i] = static_cast<unsigned>(word);
        whole &= word >> 32U == stamp;
      }
    }
    T value;
    memcpy(&value, parts, sizeof(T));
    return value;
  }

 private:
  using Bits = unsigned long long;
  using Word = ::cuda::atomic_ref<Bits, ::cuda::thread_scope_device>;
  static constexpr int count = sizeof(T) / sizeof(unsigned);

  Bits words_[count];
};

}  // namespace eigenstream::cuda
