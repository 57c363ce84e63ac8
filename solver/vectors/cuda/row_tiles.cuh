// A tile is 16 rows of a warp's 16 columns of a slab, transposed in its registers, where the matrix units can both read
// and change it. Its products are with small square matrices that were packed beforehand into `words` of 16 bytes for
// each lane, a warp apart.
#pragma once

#include "ooc/algebra/cuda/mma.cuh"
#include "ooc/algebra/cuda/warp.cuh"

namespace eigenstream::cuda {

constexpr int tile_side = 16;

template <Scalar T>
constexpr int planes = is_complex<T> ? 2 : 1;

template <Scalar T>
constexpr int word_entries = sizeof(uint4) / sizeof(T);

/// With g = lane / 4 and t = lane % 4, a lane has four rows of the columns g and g + 8. This is the i-th of them: the
/// lanes take a column's words in turn.
template <Scalar T>
__device__ constexpr int lane_row(int t, int i) {
  return (i / word_entries<T> * 4 + t) * word_entries<T> + i % word_entries<T>;
}

/// On the double-precision units. They take the layout of a result unchanged only as their second operand, and moving
/// registers would take half as long as the products. So Y·Z has its reflectors down, and is then transposed.
template <Scalar T>
struct DoubleTile {
  static constexpr int words = 4 * planes<T>;

  Fragment half[planes<T>][2];  ///< of the rows; in Y·Z, of the columns

  __device__ __forceinline__ T get(int column, int i) const {
    return make_scalar<T>(half[0][i / 2].at[2 * column + i % 2], half[planes<T> - 1][i / 2].at[2 * column + i % 2]);
  }
  __device__ __forceinline__ void set(int column, int i, T value) {
    half[0][i / 2].at[2 * column + i % 2] = real(value);
    if constexpr (is_complex<T>) half[1][i / 2].at[2 * column + i % 2] = imag(value);
  }

  /// m(reflector, row) is a tile of Y if `first`, and otherwise of −Vᵀ.
  template <class Matrix>
  __device__ static void pack(const Matrix& m, bool first, int lane, uint4* packed) {
    const int g = lane / 4;
    const int t = lane % 4;
    for (int word = 0; word < 4; ++word) {
      const int row = first ? lane_row<T>(t, word) : lane_row<T>(g / 2, word / 2 * 2 + g % 2);
      const int reflector = first ? g : word % 2 * 8 + t;
      const T x = m(reflector, row);
      const T y = m(reflector + (first ? 8 : 4), row);
      reinterpret_cast<double2*>(packed)[word * warp_size] = {real(x), real(y)};
      if constexpr (is_complex<T>) reinterpret_cast<double2*>(packed)[(4 + word) * warp_size] = {imag(x), imag(y)};
    }
  }

  __device__ __forceinline__ static double2 word(const uint4* packed, int plane, int index) {
    return reinterpret_cast<const double2*>(packed)[(4 * plane + index) * warp_size];
  }

  /// The half `j` += a·b, where `a` and `b` give the planes.
  template <class First, class Second>
  __device__ __forceinline__ void add(int j, const First& a, const Second& b) {
    multiply_add(half[0][j], a(0), b(0));
    if constexpr (is_complex<T>) {
      multiply_add(half[1][j], a(1), b(0));
      multiply_add(half[0][j], a(1), {-b(1).x, -b(1).y});
      multiply_add(half[1][j], a(0), b(1));
    }
  }

  /// this += Y·z
  __device__ __forceinline__ void add_projection(const DoubleTile& z, const uint4* packed) {
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const int rows = e / 2;
      const int columns = e % 2;
      const auto y = [&](int p) {
        const double2 left = word(packed, p, 2 * rows);
        const double2 right = word(packed, p, 2 * rows + 1);
        return Fragment{{left.x, right.x, left.y, right.y}};
      };
      add(columns, y,
          [&](int p) { return double2{z.half[p][rows].at[2 * columns], z.half[p][rows].at[2 * columns + 1]}; });
    }
  }

  /// The transpose of Y·Z, by halves of the reflectors.
  struct Weights {
    /// `spare` is a tile's room in shared memory, which the warp has to itself.
    __device__ __forceinline__ Weights(const DoubleTile& projection, uint4* spare, int lane) {
      // Shuffled within each row, so that neither pass meets a bank twice.
      const auto places = [=](int reflector, int column, int columns) {
        const int shuffle = (reflector & 1) * 8 + (reflector & 2) * 2;
        return reinterpret_cast<double*>(spare) + reflector * tile_side + ((column + 8 * columns) ^ shuffle);
      };
      const auto offset = [](int p, int reflectors) { return (p * tile_side + reflectors) * tile_side; };
      __syncwarp();
#pragma unroll
      for (int e = 0; e < 4 * planes<T>; ++e) {
        const double* pair = &projection.half[e / 4][e % 2].at[e / 2 % 2 * 2];
        *reinterpret_cast<double2*>(places(lane / 4, lane % 4 * 2, e % 2) + offset(e / 4, e / 2 % 2 * 8)) = {pair[0],
                                                                                                             pair[1]};
      }
      __syncwarp();
#pragma unroll
      for (int e = 0; e < 8 * planes<T>; ++e) {
        half[e / 8][e / 4 % 2].at[e % 4] =
            places(lane % 4, lane / 4, e / 2 % 2)[offset(e / 8, e / 4 % 2 * 8 + e % 2 * 4)];
      }
    }

    Fragment half[planes<T>][2];
  };

  /// this −= V·weights. A quarter of V's first tile is zero, and so is one of its last.
  __device__ __forceinline__ void reflect(const Weights& weights, const uint4* packed, bool first, bool last) {
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const int rows = e % 2;
      const int reflectors = e / 2;
      if ((first && rows < reflectors) || (last && rows > reflectors)) continue;
      add(
          rows, [&](int p) { return weights.half[p][reflectors]; },
          [&](int p) { return word(packed, p, 2 * rows + reflectors); });
    }
  }
};

/// In single precision, for entries below 2. A product is three of halves, and is added with rounding.
template <Scalar T>
struct SplitTile {
  static constexpr int words = 2 * planes<T>;

  /// These keep the low halves clear of underflow.
  static constexpr float own_scale = 0x1p14F;
  static constexpr float packed_scale = 0x1p12F;
  /// What the units' sums lose on average by being cut off, as measured on an H200. It would shorten every vector a
  /// little with each reflector.
  static constexpr double lost = is_complex<T> ? 5.3e-8 : 3.6e-8;

  float plane[planes<T>][2][4];

  __device__ __forceinline__ T get(int column, int i) const {
    if constexpr (is_complex<T>) {
      return T{plane[0][column][i], plane[1][column][i]} * (1 / own_scale);
    } else {
      return plane[0][column][i] * (1 / own_scale);
    }
  }
  __device__ __forceinline__ void set(int column, int i, T value) {
    plane[0][column][i] = real(value) * own_scale;
    if constexpr (is_complex<T>) plane[1][column][i] = imag(value) * own_scale;
  }

  /// m(reflector, row) is a tile of Y if `first`, and otherwise of −Vᵀ.
  template <class Matrix>
  __device__ static void pack(const Matrix& m, bool first, int lane, uint4* packed) {
    for (int p = 0; p < planes<T>; ++p) {
      const auto part = [&](int i, int half) {
        const int inner = lane_row<T>(lane % 4, i);
        const int outer = lane_row<T>(lane / 8, 2 * half + lane / 4 % 2);
        const Wide<T> entry = first ? m(outer, inner) : m(inner, outer);
        return (p == 0 ? real(entry) : imag(entry)) * (packed_scale * (1 + lost));
      };
      const auto pair = [&](int i, int half) { return SplitPair(part(i, half), part(i + 1, half)); };
      const SplitPair pairs[] = {pair(0, 0), pair(2, 0), pair(0, 1), pair(2, 1)};
      packed[2 * p * warp_size] = {pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
      packed[(2 * p + 1) * warp_size] = {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
    }
  }

  /// A tile in halves.
  struct Weights {
    __device__ __forceinline__ explicit Weights(const SplitTile& tile, uint4* /*spare*/ = nullptr, int /*lane*/ = 0) {
#pragma unroll
      for (int p = 0; p < planes<T>; ++p) {
        const auto pair = [&](int column, int i) {
          return SplitPair(tile.plane[p][column][i], tile.plane[p][column][i + 1]);
        };
        const SplitPair pairs[] = {pair(0, 0), pair(1, 0), pair(0, 2), pair(1, 2)};
        high[p] = {pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
        low[p] = {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
      }
    }

    uint4 high[planes<T>];
    uint4 low[planes<T>];
  };

  /// this += Y·z
  __device__ __forceinline__ void add_projection(const SplitTile& z, const uint4* packed) {
    reflect(Weights(z), packed, false, false);
  }

  /// this −= V·weights
  __device__ __forceinline__ void reflect(const Weights& a, const uint4* packed, bool /*first*/, bool /*last*/) {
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

template <Scalar T>
using RowTile = std::conditional_t<std::same_as<Real<T>, float>, SplitTile<T>, DoubleTile<T>>;

}  // namespace eigenstream::cuda
