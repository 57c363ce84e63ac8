// Philox and Box–Muller, with series in place of libm: they vectorize, and give the same bits on every machine.
#include "ooc/io/random.hpp"

#include <array>
#include <bit>
#include <numbers>

#include "ooc/core/vector_width.hpp"

namespace eigenstream {
namespace {

constexpr int lanes = 32;
constexpr int batch_size = 4 * lanes;
using Batch = std::array<float, batch_size>;

/// √(−2·ln u) for u uniform in (0, 1]. With u = 2ᵉ·m and m near 1, ln m = 2·artanh((m − 1)/(m + 1)).
[[gnu::always_inline]] inline float radius(std::uint32_t bits) {
  const float u = (static_cast<float>(static_cast<std::int32_t>(bits >> 1)) + 0.5F) * 0x1p-31F;
  const auto pattern = std::bit_cast<std::int32_t>(u);
  const std::int32_t e = (pattern - std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2)) >> 23;
  const auto m = std::bit_cast<float>(pattern - e * (1 << 23));
  const float s = (m - 1) / (m + 1);
  const float t = s * s;
  const float artanh = s * (1 + t * (1.0F / 3 + t * (1.0F / 5 + t * (1.0F / 7))));
  return std::sqrt(-2 * std::numbers::ln2_v<float> * static_cast<float>(e) - 4 * artanh);
}

struct Point {
  float x;
  float y;
};

/// A uniform point of the unit circle: an angle of the right half, reflected by the lowest bit.
[[gnu::always_inline]] inline Point direction(std::uint32_t bits) {
  const float x = static_cast<float>(static_cast<std::int32_t>(bits | 1)) * (std::numbers::pi_v<float> * 0x1p-32F);
  const float t = -x * x;
  const float sine =
      x * (1 + t * (1.0F / 6 + t * (1.0F / 120 + t * (1.0F / 5040 + t * (1.0F / 362880 + t * (1.0F / 39916800))))));
  const float cosine =
      1 + t * (1.0F / 2 + t * (1.0F / 24 + t * (1.0F / 720 + t * (1.0F / 40320 + t * (1.0F / 3628800)))));
  return {std::bit_cast<float>(std::bit_cast<std::uint32_t>(cosine) ^ (bits << 31)), sine};
}

constexpr std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
constexpr std::uint32_t high(std::uint64_t x) { return low(x >> 32); }

using PhiloxWords = std::array<std::uint32_t, 4>;

/// Philox-4×32 with 7 rounds, the fewest that pass BigCrush (Salmon et al., 2011).
[[gnu::always_inline]] inline PhiloxWords philox(PhiloxWords x, std::uint64_t key) {
#pragma GCC unroll 7
  for (std::uint32_t round = 0; round < 7; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * x[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * x[2];
    x = {high(second) ^ x[1] ^ (low(key) + round * 0x9E3779B9), low(second),
         high(first) ^ x[3] ^ (high(key) + round * 0xBB67AE85), low(first)};
  }
  return x;
}

/// Numbers batch·batch_size and on of one column's sequence.
[[gnu::always_inline]] inline void draw(Index batch, Index col, std::uint64_t seed, Batch& normals) {
  const Index first = batch * lanes;
  std::array<std::uint32_t, batch_size> bits;
  for (int lane = 0; lane < lanes; ++lane) {
    const PhiloxWords words = philox({low(first) + lane, high(first), low(col), high(col)}, seed);
    for (int k = 0; k < 4; ++k) bits[lane + k * lanes] = words[k];
  }
  constexpr int pairs = batch_size / 2;
  for (int i = 0; i < pairs; ++i) {
    const float length = radius(bits[i]);
    const Point unit = direction(bits[i + pairs]);
    normals[i] = length * unit.x;
    normals[i + pairs] = length * unit.y;
  }
}

void draw_in_vectors(Index batch, Index col, std::uint64_t seed, Batch& normals) {
  cpu::with_widest_vectors([&]<int>() { draw(batch, col, seed, normals); });
}

}  // namespace

void fill_gaussian(AnyView block, Index row, Index col, std::uint64_t seed) {
  dispatch(block.type, [&]<Scalar T>() {
    constexpr Index parts = is_complex<T> ? 2 : 1;
    constexpr float scale = is_complex<T> ? std::numbers::sqrt2_v<float> / 2 : 1;
    const Range wanted{row * parts, (row + block.rows) * parts};
    Batch normals;
    for (Index j = 0; j < block.cols; ++j) {
      auto* column = reinterpret_cast<Real<T>*>(block.as<T>().col_range({j, j + 1}).data);
      for (Index first = round_down(wanted.begin, batch_size); first < wanted.end; first += batch_size) {
        draw_in_vectors(first / batch_size, col + j, seed, normals);
        const Range used = intersect(wanted, {first, first + batch_size});
        for (Index i = used.begin; i < used.end; ++i) column[i - wanted.begin] = scale * normals[i - first];
      }
    }
  });
}

}  // namespace eigenstream
