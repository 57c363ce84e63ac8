// The definition of run_pack, for the files that are compiled for one instruction set.
#pragma once

#ifdef __AVX__
#include <immintrin.h>
#endif

#include "batch/dense/core/steps.hpp"
#include "batch/dense/cpu/packs.hpp"

namespace eigenstream::batch {
namespace core {

template <class Mask>
bool any_in_vector(Mask mask, SimdTag /*tag*/) {
#if defined(__AVX512F__)
  return _mm512_test_epi64_mask(__m512i(mask), __m512i(mask)) != 0;
#elif defined(__AVX__)
  return _mm256_testz_si256(__m256i(mask), __m256i(mask)) == 0;
#else
  using Words [[gnu::vector_size(16)]] = std::int64_t;
  return (Words(mask)[0] | Words(mask)[1]) != 0;
#endif
}

template <class R, int lanes>
struct Pack {
  using Type [[gnu::vector_size(sizeof(R) * lanes)]] = R;
};

template <int pack>
struct SimdTeam : Team<Index, pack> {
  template <class R>
  using Reals = typename Pack<R, pack>::Type;
};

}  // namespace core

/// Everything is inlined, so that the team's constants fold, and so that the linker never finds a shared function in
/// instructions that some processors lack.
template <class Use, Scalar T, int vector_bytes>
[[gnu::flatten]] core::Tally run_pack(const core::Chunk<T>& items, Index item, std::span<std::byte> memory) {
  const core::Chunk<T> chunk = items;
  core::SimdTeam<vector_bytes / sizeof(Real<T>)> team;
  team.memory = memory.data();
  team.start(chunk, item);
  if (team.live == 0 || team.memory == nullptr) return {};
  typename Use::template Kernel<decltype(team), T>(team, chunk).run(core::Phase::whole);
  return team.tally;
}

}  // namespace eigenstream::batch

#define EIGENSTREAM_PACK(KERNEL, T, BYTES) \
  template core::Tally run_pack<core::Use<core::KERNEL>, T, BYTES>(const core::Chunk<T>&, Index, std::span<std::byte>);

#define EIGENSTREAM_PACKS(T, BYTES) \
  EIGENSTREAM_PACK(Svd, T, BYTES)   \
  EIGENSTREAM_PACK(Eig, T, BYTES) EIGENSTREAM_PACK(PlainLu, T, BYTES) EIGENSTREAM_PACK(Check, T, BYTES)
