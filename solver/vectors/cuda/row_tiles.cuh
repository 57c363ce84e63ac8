// A warp's square of rows from 16 columns of a slab, transposed in its registers, and its product with a small square
// matrix on the matrix units. With g = lane / 4 and t = lane % 4, a lane has `run` rows from run·t of the columns g and
// g + 8. The small matrix is packed beforehand into `words` of 16 bytes for each lane, a warp apart.
#pragma once

#include "ooc/algebra/cuda/mma.cuh"
#include "ooc/algebra/cuda/warp.cuh"

namespace eigenstream::cuda {

template <Scalar T>
constexpr int planes = is_complex<T> ? 2 : 1;

/// Eight rows, on the double-precision units.
template <Scalar T>
struct DoubleTile {
  using Entry = T;
  using Operand = DoubleTile;
  static constexpr int run = 2;
  static constexpr int words = planes<T>;

  Fragment plane[planes<T>];

  __device__ __forceinline__ T get(int column, int row) const {
    return make_scalar<T>(plane[0].at[2 * column + row], plane[planes<T> - 1].at[2 * column + row]);
  }
  __device__ __forceinline__ void set(int column, int row, T value) {
    plane[0].at[2 * column + row] = real(value);
    if constexpr (is_complex<T>) plane[1].at[2 * column + row] = imag(value);
  }

  template <class Matrix>
  __device__ static void pack(const Matrix& m, int lane, uint4* packed) {
    const Wide<T> x = m(lane % 4 * 2, lane / 4);
    const Wide<T> y = m(lane % 4 * 2 + 1, lane / 4);
    auto* pairs = reinterpret_cast<double2*>(packed);
    pairs[0] = {real(x), real(y)};
    if constexpr (is_complex<T>) pairs[warp_size] = {imag(x), imag(y)};
  }

  /// this += a·M
  __device__ __forceinline__ void add_product(const Operand& a, const uint4* packed) {
    const auto* pairs = reinterpret_cast<const double2*>(packed);
    const double2 re = pairs[0];
    multiply_add(plane[0], a.plane[0], re);
    if constexpr (is_complex<T>) {
      const double2 im = pairs[warp_size];
      multiply_add(plane[1], a.plane[1], re);
      multiply_add(plane[0], a.plane[1], {-im.x, -im.y});
      multiply_add(plane[1], a.plane[0], im);
    }
  }
};

/// Sixteen rows in single precision, whose entries are below 2. A product is three of halves, and is added with
/// rounding.
template <Scalar T>
struct SplitTile {
  using Entry = T;
  static constexpr int run = 4;
  static constexpr int words = 2 * planes<T>;

  /// These keep the low halves clear of underflow.
  static constexpr float own_scale = 0x1p14F;
  static constexpr float packed_scale = 0x1p12F;
  /// What the units' sums lose on average by being cut off, as measured on an H100. It would shorten every vector a
  /// little with each reflector.
  static constexpr double lost = is_complex<T> ? 5.3e-8 : 3.6e-8;

  float plane[planes<T>][2][run];

  struct Operand {
    __device__ __forceinline__ explicit Operand(const SplitTile& tile) {
#pragma unroll
      for (int p = 0; p < planes<T>; ++p) {
        const auto pair = [&](int column, int row) {
          return SplitPair(tile.plane[p][column][row], tile.plane[p][column][row + 1]);
        };
        const SplitPair pairs[] = {pair(0, 0), pair(1, 0), pair(0, 2), pair(1, 2)};
        high[p] = {pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
        low[p] = {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
      }
    }

    uint4 high[planes<T>];
    uint4 low[planes<T>];
  };

  __device__ __forceinline__ T get(int column, int row) const {
    if constexpr (is_complex<T>) {
      return T{plane[0][column][row], plane[1][column][row]} * (1 / own_scale);
    } else {
      return plane[0][column][row] * (1 / own_scale);
    }
  }
  __device__ __forceinline__ void set(int column, int row, T value) {
    plane[0][column][row] = real(value) * own_scale;
    if constexpr (is_complex<T>) plane[1][column][row] = imag(value) * own_scale;
  }

  template <class Matrix>
  __device__ static void pack(const Matrix& m, int lane, uint4* packed) {
    for (int p = 0; p < planes<T>; ++p) {
      const auto part = [&](int k, int half) {
        const Wide<T> entry = m(lane % 4 * run + k, lane / 8 * run + 2 * half + lane / 4 % 2);
        return (p == 0 ? real(entry) : imag(entry)) * (packed_scale * (1 + lost));
      };
      const auto pair = [&](int k, int half) { return SplitPair(part(k, half), part(k + 1, half)); };
      const SplitPair pairs[] = {pair(0, 0), pair(2, 0), pair(0, 1), pair(2, 1)};
      packed[2 * p * warp_size] = {pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
      packed[(2 * p + 1) * warp_size] = {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
    }
  }

  /// this += a·M
  __device__ __forceinline__ void add_product(const Operand& a, const uint4* packed) {
    uint4 m[words];
#pragma unroll
    for (int word = 0; word < words; ++word) m[word] = packed[word * warp_size];
#pragma unroll
    for (int e = 0; e < 2 * planes<T>; ++e) {
      const int p = e / 2;
      const int half = e % 2;
      // What multiplies the plane q of a.
      const auto factor = [&](int q, int low) {
        const uint4 word = m[2 * (p ^ q) + low];
        const unsigned signs = q > p ? 0x80008000U : 0;
        return uint2{(half == 0 ? word.x : word.z) ^ signs, (half == 0 ? word.y : word.w) ^ signs};
      };
      float sum[4] = {};
#pragma unroll
      for (int q = 0; q < planes<T>; ++q) {
        multiply_add(sum, a.low[q], factor(q, 0));
        multiply_add(sum, a.high[q], factor(q, 1));
      }
#pragma unroll
      for (int q = 0; q < planes<T>; ++q) multiply_add(sum, a.high[q], factor(q, 0));
#pragma unroll
      for (int i = 0; i < 4; ++i) plane[p][i / 2][2 * half + i % 2] += sum[i] * (1 / packed_scale);
    }
  }
};

}  // namespace eigenstream::cuda
