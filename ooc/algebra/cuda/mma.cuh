// The matrix instructions for double and for half precision, and the asynchronous copies that feed them.
#pragma once

#include <cuda_fp16.h>

namespace eigenstream::cuda {

/// Whether a card's double-precision matrix units beat its ordinary ones: A100, H100, B200 and their kin.
constexpr bool has_fast_double_mma(int compute_capability) {
  return compute_capability == 80 || compute_capability == 90 || compute_capability == 100;
}

/// The oldest architecture whose code has the instructions. Code for an older one runs on those cards too.
constexpr int first_with_mma = 80;

/// A warp's 16 × 8 matrix. With g = lane / 4 and t = lane % 4, `at[2h + s]` is row g + 8h of column 2t + s.
struct Fragment {
  double at[4];
};

/// c += a·B for an 8 × 8 matrix B, of which `b` holds rows 2t and 2t + 1 of column g. The instruction numbers the inner
/// index otherwise, but any numbering will do if a and B agree, so that a product can be used again where it lies.
__device__ __forceinline__ void multiply_add(Fragment& c, const Fragment& a, double2 b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(c.at[0]), "+d"(c.at[1]), "+d"(c.at[2]), "+d"(c.at[3])
      : "d"(a.at[0]), "d"(a.at[2]), "d"(a.at[1]), "d"(a.at[3]), "d"(b.x), "d"(b.y));
#elif __CUDA_ARCH__ >= 800
#pragma unroll
  for (int e = 0; e < 4; ++e) {
    const int half = e % 2 * 2;
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c.at[half]), "+d"(c.at[half + 1])
        : "d"(a.at[half + e / 2]), "d"(e < 2 ? b.x : b.y));
  }
#else
  static_cast<void>(c.at[0] + a.at[0] + b.x);
  __trap();
#endif
}

/// c += a·B for a 16 × 16 matrix a and a 16 × 8 matrix B, in pairs of halves. The sums are in single precision, but
/// are cut off toward zero instead of rounded.
__device__ __forceinline__ void multiply_add(float (&c)[4], uint4 a, uint2 b) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else
  static_cast<void>(c[0] + static_cast<float>(a.x + b.x));
  __trap();
#endif
}

/// Copies `bytes` and then zeros to the 16 bytes at `shared`, an address within shared memory, past the
/// multiprocessor's own cache.
__device__ __forceinline__ void copy_async(unsigned shared, const void* from, int bytes = 16) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(from), "r"(bytes) : "memory");
#else
  static_cast<void>(static_cast<const char*>(from) + shared + bytes);
  __trap();
#endif
}

/// Brings `bytes` at a time to a block's shared memory: by the copy engine where there is one, so that no warp spends
/// time on it. Addresses and sizes are multiples of 16.
template <int threads, int bytes>
struct BlockCopier {
  /// By one thread, before a barrier.
  __device__ __forceinline__ void prepare() {
#if __CUDA_ARCH__ >= 900
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(address()) : "memory");
#endif
  }

  /// By every thread, once all have awaited the last copy.
  __device__ __forceinline__ void start(unsigned shared, const uint4* from) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x != 0) return;
    asm volatile(
        "mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(shared),
        "l"(from), "n"(bytes), "r"(address())
        : "memory");
#else
    for (unsigned word = threadIdx.x; word < bytes / sizeof(uint4); word += threads)
      copy_async(shared + word * sizeof(uint4), from + word);
#endif
  }

  /// By every thread, before a barrier. Copies are numbered from 0, and the thread's own are awaited too.
  __device__ __forceinline__ void await([[maybe_unused]] int number) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::"r"(
            address()),
        "r"(number % 2)
        : "memory");
#endif
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  }

  __device__ __forceinline__ unsigned address() { return static_cast<unsigned>(__cvta_generic_to_shared(&arrivals)); }

  unsigned long long arrivals;
};

/// Two numbers as the sums of high and low halves, to 22 bits or better.
struct SplitPair {
  template <class Number>
  __device__ __forceinline__ SplitPair(Number x, Number y) {
    const __half2 first = __floats2half2_rn(static_cast<float>(x), static_cast<float>(y));
    const float2 rounded = __half22float2(first);
    const __half2 second = __floats2half2_rn(static_cast<float>(x - rounded.x), static_cast<float>(y - rounded.y));
    high = *reinterpret_cast<const unsigned*>(&first);
    low = *reinterpret_cast<const unsigned*>(&second);
  }

  unsigned high;
  unsigned low;
};

}  // namespace eigenstream::cuda
