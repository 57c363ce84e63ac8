// The double-precision matrix instruction, and asynchronous copies to shared memory.
#pragma once

#include <cuda_pipeline_primitives.h>

namespace eigenstream::cuda {

/// Whether a card's double-precision matrix units beat its ordinary ones: A100, H100, B200 and their kin.
constexpr bool has_fast_double_mma(int compute_capability) {
  return compute_capability == 80 || compute_capability == 90 || compute_capability == 100;
}

/// The oldest architecture whose code has the instruction. Code for an older one runs on those cards too.
constexpr int first_with_double_mma = 80;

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

}  // namespace eigenstream::cuda
