// Arithmetic that reads the same for one item's numbers and for SIMD vectors that hold a number of each of several
// items. V is a real number or such a vector, N is V or Pair<V>, and a comparison of V's gives a mask.
#pragma once

#include <bit>
#include <utility>

#include "ooc/core/scalar.hpp"

namespace eigenstream::batch::core {

template <class V>
struct alignas(alignof(V) > 2 * sizeof(float) ? alignof(V) : 2 * sizeof(V)) Pair {
  V re;
  V im;

  EIGENSTREAM_PORTABLE friend Pair operator+(Pair a, Pair b) { return {a.re + b.re, a.im + b.im}; }
  EIGENSTREAM_PORTABLE friend Pair operator-(Pair a, Pair b) { return {a.re - b.re, a.im - b.im}; }
  EIGENSTREAM_PORTABLE friend Pair operator*(Pair a, V b) { return {a.re * b, a.im * b}; }
  EIGENSTREAM_PORTABLE friend Pair operator*(Pair a, Pair b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

template <class N>
constexpr bool is_pair = requires(N x) { x.im; };

template <class V>
constexpr bool is_lone = std::is_arithmetic_v<V>;

/// The number of one item.
template <class N>
EIGENSTREAM_PORTABLE auto lane_of(N x, [[maybe_unused]] int lane) {
  if constexpr (is_pair<N>) {
    return Complex(lane_of(x.re, lane), lane_of(x.im, lane));
  } else if constexpr (is_lone<N>) {
    return x;
  } else {
    return x[lane];
  }
}

template <class N, class T>
EIGENSTREAM_PORTABLE void set_lane(N& x, [[maybe_unused]] int lane, T value) {
  if constexpr (is_pair<N>) {
    set_lane(x.re, lane, value.re);
    set_lane(x.im, lane, value.im);
  } else if constexpr (is_lone<N>) {
    x = value;
  } else {
    x[lane] = value;
  }
}

template <class V>
using LaneType = decltype(lane_of(V{}, 0));

template <class V>
constexpr int lane_count = sizeof(V) / sizeof(LaneType<V>);

template <class V>
using Limits = std::numeric_limits<LaneType<V>>;

template <class N, class Make, int... lanes>
EIGENSTREAM_PORTABLE N from_lanes(const Make& make, std::integer_sequence<int, lanes...> /*all*/) {
  if constexpr (is_pair<N>) {
    using V = decltype(N::re);
    return {V{make(lanes).re...}, V{make(lanes).im...}};
  } else {
    return N{make(lanes)...};
  }
}

/// The number whose lanes are make(0), make(1), ... It is put together in registers, which a loop would not do.
template <class N, class Make>
EIGENSTREAM_PORTABLE N from_lanes(const Make& make) {
  return from_lanes<N>(make, std::make_integer_sequence<int, lane_count<N>>{});
}

template <class V, class Value>
EIGENSTREAM_PORTABLE V splat(Value value) {
  return static_cast<LaneType<V>>(value) - V{};
}

/// Lets any_lane find the instruction set's own test, which cpu/simd.hpp declares later.
struct SimdTag {};

template <class Mask>
EIGENSTREAM_PORTABLE bool any_lane(Mask mask) {
  if constexpr (is_lone<Mask>) {
    return mask;
  } else {
    return any_in_vector(mask, SimdTag{});
  }
}

template <class Mask, class N>
EIGENSTREAM_PORTABLE N select(Mask mask, N yes, N no) {
  if constexpr (is_pair<N>) {
    return {mask ? yes.re : no.re, mask ? yes.im : no.im};
  } else {
    return mask ? yes : no;
  }
}

/// The same items' numbers in another precision.
template <class To, class From>
EIGENSTREAM_PORTABLE To rounded(From x) {
  if constexpr (is_pair<From>) {
    return {rounded<decltype(To::re)>(x.re), rounded<decltype(To::re)>(x.im)};
  } else {
    return from_lanes<To>([&](int lane) { return static_cast<LaneType<To>>(lane_of(x, lane)); });
  }
}

template <class N>
EIGENSTREAM_PORTABLE auto real_part(N x) {
  if constexpr (is_pair<N>) {
    return x.re;
  } else {
    return x;
  }
}

template <class N, class V>
EIGENSTREAM_PORTABLE N from_real(V x) {
  if constexpr (is_pair<N>) {
    return {x, V{}};
  } else {
    return x;
  }
}

template <class N>
EIGENSTREAM_PORTABLE N conjugate(N x) {
  if constexpr (is_pair<N>) x.im = -x.im;
  return x;
}

/// |x|².
template <class N>
EIGENSTREAM_PORTABLE auto square(N x) {
  if constexpr (is_pair<N>) {
    return x.re * x.re + x.im * x.im;
  } else {
    return x * x;
  }
}

/// Unscaled: |x|² must be representable.
template <class N>
EIGENSTREAM_PORTABLE N reciprocal(N x) {
  if constexpr (is_pair<N>) {
    return conjugate(x) * reciprocal(square(x));
  } else {
    return splat<N>(1) / x;
  }
}

/// Within an ulp, for a normal x with a normal reciprocal, and not finite for zero. A GPU's division has a branch.
template <class N>
EIGENSTREAM_PORTABLE N quick_reciprocal(N x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::same_as<N, double>) {
    double guess = 0;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    const double error = fma(-x, guess, 1.0);
    return fma(guess, fma(error, error, error), guess);
  }
#endif
  return reciprocal(x);
}

template <class V>
EIGENSTREAM_PORTABLE V root(V x) {
  return from_lanes<V>([&](int lane) { return std::sqrt(lane_of(x, lane)); });
}

/// For a normal x.
template <class V>
EIGENSTREAM_PORTABLE V inverse_root(V x) {
#ifdef __CUDA_ARCH__
  // The single-precision instruction is not correctly rounded, and its bias would add up over a sweep's rotations.
  if constexpr (std::same_as<V, double>) {
    double guess = 0;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    const double error = fma(-x, guess * guess, 1.0);
    return fma(fma(0.375, error, 0.5), guess * error, guess);
  }
#endif
  return reciprocal(root(x));
}

template <class V>
EIGENSTREAM_PORTABLE V larger(V a, V b) {
  return a > b ? a : b;
}

/// |x|, and |re| + |im| for a complex x.
template <class N>
EIGENSTREAM_PORTABLE auto absolute(N x) {
  if constexpr (is_pair<N>) {
    return absolute(x.re) + absolute(x.im);
  } else if constexpr (is_lone<N>) {
    return std::fabs(x);
  } else {
    return larger(x, -x);
  }
}

/// The largest part's magnitude. NaN gives infinity, so that no maximum can lose it.
template <class N>
EIGENSTREAM_PORTABLE auto peak(N x) {
  if constexpr (is_pair<N>) {
    return larger(peak(x.re), peak(x.im));
  } else {
    const N infinity = splat<N>(Limits<N>::infinity());
    return absolute(x) < infinity ? absolute(x) : infinity;
  }
}

template <class V>
EIGENSTREAM_PORTABLE auto is_infinite(V size) {
  return size > Limits<V>::max();
}

/// 2^−⌊log₂ size⌋, within the normal numbers. Multiplying by it is exact.
template <class V>
EIGENSTREAM_PORTABLE V unit_scale(V size) {
  using LoneBits = std::conditional_t<sizeof(LaneType<V>) == 4, std::int32_t, std::int64_t>;
  using Bits = std::conditional_t<is_lone<V>, LoneBits, decltype(V{} < V{})>;
  const V low = splat<V>(Limits<V>::min());
  const V high = splat<V>(1 / Limits<V>::min());
  const Bits exponent = std::bit_cast<Bits>(size < high ? larger(size, low) : high) &
                        std::bit_cast<Bits>(splat<V>(Limits<V>::infinity()));
  const Bits one = std::bit_cast<Bits>(splat<V>(1));
  return std::bit_cast<V>(one - exponent + one);
}

/// A power of two whose square brings a normal `size` of one item to between ¼ and 4.
template <class V>
EIGENSTREAM_PORTABLE V root_scale(V size) {
  using Bits = std::conditional_t<sizeof(V) == 4, std::uint32_t, std::uint64_t>;
  constexpr auto exponent = std::bit_cast<Bits>(Limits<V>::infinity());
  return std::bit_cast<V>((3 * std::bit_cast<Bits>(V{1}) - (std::bit_cast<Bits>(size) & exponent)) / 2 & exponent);
}

/// x·first·second for two powers of two, with no overflow or underflow on the way that the result does not have.
template <class N, class V>
EIGENSTREAM_PORTABLE N rescale(N x, V first, V second) {
  const auto alike = (first < 1) == (second < 1);
  return x * (alike ? first : first * second) * (alike ? second : splat<V>(1));
}

}  // namespace eigenstream::batch::core
