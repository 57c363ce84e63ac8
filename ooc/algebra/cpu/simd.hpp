// What the CPU's kernels are made of: loops over vectors of `bytes`, which are inlined into with_widest_vectors.
#pragma once

#include <cstring>
#include <utility>

#include "ooc/core/vector_width.hpp"
#include "ooc/core/view.hpp"

#define EIGENSTREAM_INLINE [[gnu::always_inline]] inline

namespace eigenstream::cpu {

/// Consecutive entries in one vector; complex ones keep their parts interleaved.
template <Scalar T, int bytes>
struct Pack {
  using Vector [[gnu::vector_size(bytes)]] = Real<T>;
  static constexpr Index size = bytes / sizeof(T);
  static constexpr std::make_index_sequence<bytes / sizeof(Real<T>)> lanes{};

  Vector parts{};

  Pack() = default;
  EIGENSTREAM_INLINE explicit Pack(const T* from) { std::memcpy(&parts, from, bytes); }
  EIGENSTREAM_INLINE void store(T* to) const { std::memcpy(static_cast<void*>(to), &parts, bytes); }

  EIGENSTREAM_INLINE void add(T factor, const Pack& x) {
    parts += real(factor) * x.parts;
    if constexpr (is_complex<T>) parts += imag(factor) * x.times_i(lanes).parts;
  }

  template <std::size_t... lane>
  EIGENSTREAM_INLINE Pack times_i(std::index_sequence<lane...> /*lanes*/) const {
    Pack negated;
    negated.parts = -parts;
    return pick<(lane % 2 == 0 ? sizeof...(lane) + lane + 1 : lane - 1)...>(negated);
  }

  /// Lanes of this and the other in turn, starting at `first` in each.
  template <std::size_t first, std::size_t... lane>
  EIGENSTREAM_INLINE Pack interleaved(const Pack& other, std::index_sequence<lane...> /*lanes*/) const {
    return pick<(lane % 2 * sizeof...(lane) + first + lane / 2)...>(other);
  }

  /// The other's lanes are numbered after this one's.
  template <int... lane>
  EIGENSTREAM_INLINE Pack pick(const Pack& other) const {
    Pack picked;
#ifdef __clang__
    picked.parts = __builtin_shufflevector(parts, other.parts, lane...);
#else
    using Lanes [[gnu::vector_size(bytes)]] = std::conditional_t<sizeof(Real<T>) == 4, std::int32_t, std::int64_t>;
    picked.parts = __builtin_shuffle(parts, other.parts, Lanes{lane...});
#endif
    return picked;
  }

  /// Of all the lanes, by halves.
  EIGENSTREAM_INLINE Real<T> total() const {
    if constexpr (bytes == 2 * sizeof(Real<T>)) {
      return parts[0] + parts[1];
    } else {
      Pack<Real<T>, bytes / 2> low;
      Pack<Real<T>, bytes / 2> high;
      std::memcpy(&low.parts, &parts, bytes / 2);
      std::memcpy(&high.parts, reinterpret_cast<const std::byte*>(&parts) + bytes / 2, bytes / 2);
      low.parts += high.parts;
      return low.total();
    }
  }
};

/// xᴴ·y.
template <int bytes, Scalar T>
EIGENSTREAM_INLINE T dot(const T* x, const T* y, Index count) {
  using Some = Pack<T, bytes>;
  Some re;
  Some im;
  Index i = 0;
  for (; i + Some::size <= count; i += Some::size) {
    const Some left(x + i);
    const Some right(y + i);
    re.parts += left.parts * right.parts;
    if constexpr (is_complex<T>) im.parts += left.times_i(Some::lanes).parts * right.parts;
  }
  T rest{0};
  for (; i < count; ++i) rest += conj(x[i]) * y[i];
  if constexpr (is_complex<T>) rest.im += im.total();
  return rest + T{re.total()};
}

/// A term alpha·x.
template <Scalar T>
struct Multiple {
  T alpha;
  const T* x;
};

/// y += the terms.
template <int bytes, Scalar T, class... Terms>
EIGENSTREAM_INLINE void add_multiples(T* y, Index count, Terms... terms) {
  using Some = Pack<T, bytes>;
  Index i = 0;
  for (; i + Some::size <= count; i += Some::size) {
    Some sum(y + i);
    (sum.add(terms.alpha, Some(terms.x + i)), ...);
    sum.store(y + i);
  }
  for (; i < count; ++i) y[i] = (y[i] + ... + (terms.alpha * terms.x[i]));
}

/// to ← fromᵀ, through the registers in squares.
template <int bytes, std::floating_point R>
EIGENSTREAM_INLINE void transpose(ConstView<R> from, View<R> to) {
  using Some = Pack<R, bytes>;
  constexpr Index side = Some::size;
  const Index rows = round_down(from.rows, side);
  const Index cols = round_down(from.cols, side);
  for (Index j = 0; j < cols; j += side) {
    for (Index i = 0; i < rows; i += side) {
      Some square[side];
#pragma GCC unroll 16
      for (Index k = 0; k < side; ++k) square[k] = Some(&from(i, j + k));
#pragma GCC unroll 4
      for (Index round = 1; round < side; round *= 2) {
        Some next[side];
#pragma GCC unroll 8
        for (Index k = 0; k < side / 2; ++k) {
          next[2 * k] = square[k].template interleaved<0>(square[side / 2 + k], Some::lanes);
          next[2 * k + 1] = square[k].template interleaved<side / 2>(square[side / 2 + k], Some::lanes);
        }
#pragma GCC unroll 16
        for (Index k = 0; k < side; ++k) square[k] = next[k];
      }
#pragma GCC unroll 16
      for (Index k = 0; k < side; ++k) square[k].store(&to(j, i + k));
    }
  }
  for (Index j = rows < from.rows ? 0 : cols; j < from.cols; ++j) {
    for (Index i = j < cols ? rows : 0; i < from.rows; ++i) to(j, i) = from(i, j);
  }
}

}  // namespace eigenstream::cpu
