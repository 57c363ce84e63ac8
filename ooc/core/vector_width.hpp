// The choice of SIMD instructions at run time. The build targets any processor, so work is inlined into one function
// for each instruction set.
#pragma once

namespace eigenstream::cpu {

/// 64 with AVX-512, 32 with AVX2 and fused multiply-add, and otherwise the 16 that every processor has.
inline int widest_vector_bytes() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) return 64;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 32;
#endif
  return 16;
}

#ifdef __x86_64__
template <class Work>
[[gnu::target("avx512f,fma"), gnu::flatten]] void run_in_avx512(const Work& work) {
  work.template operator()<64>();
}

template <class Work>
[[gnu::target("avx2,fma"), gnu::flatten]] void run_in_avx2(const Work& work) {
  work.template operator()<32>();
}
#endif

/// Calls a lambda []<int bytes>() for this processor's widest vectors.
template <class Work>
[[gnu::flatten]] void with_widest_vectors(const Work& work) {
#ifdef __x86_64__
  if (widest_vector_bytes() == 64) return run_in_avx512(work);
  if (widest_vector_bytes() == 32) return run_in_avx2(work);
#endif
  work.template operator()<16>();
}

}  // namespace eigenstream::cpu
