// Each thread unpacks as many genotypes as its first-level cache holds, with consecutive samples in a vector, and uses
// them at once. With so few columns, BLAS would spend longer on copying unpacked genotypes than on multiplying them.
#include "solver/form/packed_product.hpp"

#include "ooc/algebra/cpu/simd.hpp"

namespace eigenstream::cpu {
namespace {

constexpr Index codes_in_word = 16;
constexpr Index words_in_line = 16;
/// Markers lie too far apart for the processor to fetch the next ones by itself.
constexpr Index markers_ahead = 12;
constexpr Index columns_at_once = 32;
constexpr Index markers_in_task = 96;
constexpr Index sample_strip_bytes = 384;

/// Sums that take three quarters of the vector registers.
template <std::floating_point R, int bytes>
struct SumTile {
  using Samples = Pack<R, bytes>;
  static constexpr Index height = bytes == 64 ? 6 : 3;
  static constexpr Index width = 4;

  Samples sums[height][width];

  /// `z` has `height` vectors for each k, and factor(k, j) is a number or a vector.
  template <class Factor>
  EIGENSTREAM_INLINE SumTile(const Samples* z, Index depth, const Factor& factor) {
    for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 4
      for (Index j = 0; j < width; ++j) {
#pragma GCC unroll 6
        for (Index i = 0; i < height; ++i) sums[i][j].parts += z[k * height + i].parts * factor(k, j);
      }
    }
  }
};

/// `count` vectors of a marker from the sample `first` on, `stride` apart. Past the last word they are zero.
template <int bytes, std::floating_point R, std::size_t... lane>
EIGENSTREAM_INLINE void unpack_marker(const PackedMarkers<R>& z, Index marker, Index first, Index count,
                                      Pack<R, bytes>* to, Index stride, std::index_sequence<lane...> /*lanes*/) {
  using Samples = Pack<R, bytes>;
  const R* level = &z.levels(0, marker);
  const std::uint32_t* words = &z.words(0, marker);
  const std::uint32_t* later = &z.words(0, std::min(marker + markers_ahead, z.words.cols - 1));
  const Index last = std::min((first + count * Samples::size - 1) / codes_in_word, z.words.rows - 1);
  for (Index word = first / codes_in_word; word < last; word += words_in_line) __builtin_prefetch(later + word);
  __builtin_prefetch(later + last);
  // As a sum it stays in a register. Put together from its lanes it would be stored, and stall the load that follows.
  Samples table;
#pragma GCC unroll 4
  for (std::size_t code = 0; code < 4; ++code)
    table.parts += level[code] * typename Samples::Vector{static_cast<R>(lane % 4 == code)...};
  for (Index k = 0; k < count; ++k) {
    const auto sample = static_cast<std::size_t>(first + k * Samples::size);
    if (static_cast<Index>(sample / codes_in_word) >= z.words.rows) {
      to[k * stride] = {};
      continue;
    }
    const std::size_t place = Samples::size == codes_in_word ? 0 : sample % codes_in_word;
    const std::uint32_t codes = words[sample / codes_in_word] >> 2 * place;
#ifndef __clang__
    if constexpr (Samples::size >= 4) {
      // A shuffle takes the low bits of each index, and the table repeats.
      using Lanes [[gnu::vector_size(bytes)]] = std::conditional_t<sizeof(R) == 4, std::uint32_t, std::uint64_t>;
      to[k * stride].parts = __builtin_shuffle(table.parts, (Lanes{} + codes) >> Lanes{2 * lane...});
      continue;
    }
#endif
    to[k * stride].parts = typename Samples::Vector{level[codes >> 2 * lane & 3U]...};
  }
}

/// The rows `markers` of inner ← Zᵀ·x.
template <int bytes, std::floating_point R>
EIGENSTREAM_INLINE void sum_over_samples(const PackedMarkers<R>& z, Range markers, View<const R> x, View<R> inner) {
  using Tile = SumTile<R, bytes>;
  using Samples = Pack<R, bytes>;
  constexpr Index deepest = 4096 / bytes;
  alignas(bytes) Samples unpacked[deepest * Tile::height];
  alignas(bytes) Samples factors[columns_at_once][deepest + 1];
  Wide<R> totals[markers_in_task][columns_at_once] = {};
  for (const Range rows : split({0, x.rows}, deepest * Samples::size)) {
    const Index depth = ceil_div(rows.size(), Samples::size);
    for (Index j = 0; j < x.cols; ++j) {
      factors[j][depth - 1] = {};
      std::memcpy(static_cast<void*>(factors[j]), &x(rows.begin, j), rows.size() * sizeof(R));
    }
    for (Index top = 0; top < markers.size(); top += Tile::height) {
      for (Index i = 0; i < std::min(Tile::height, markers.size() - top); ++i)
        unpack_marker(z, markers.begin + top + i, rows.begin, depth, unpacked + i, Tile::height, Samples::lanes);
      for (Index left = 0; left < x.cols; left += Tile::width) {
        const Tile tile(unpacked, depth, [&](Index k, Index j) -> const auto& { return factors[left + j][k].parts; });
#pragma GCC unroll 24
        for (Index k = 0; k < Tile::height * Tile::width; ++k)
          totals[top + k / Tile::width][left + k % Tile::width] += tile.sums[k / Tile::width][k % Tile::width].total();
      }
    }
  }
  for (Index j = 0; j < x.cols; ++j) {
    for (Index i = 0; i < markers.size(); ++i) inner(markers.begin + i, j) = static_cast<R>(totals[i][j]);
  }
}

/// The rows of y += Z·inner that one tile holds, from `first` on.
template <int bytes, std::floating_point R>
EIGENSTREAM_INLINE void sum_over_markers(const PackedMarkers<R>& z, Index first, View<const R> inner, View<R> y) {
  using Tile = SumTile<R, bytes>;
  using Samples = Pack<R, bytes>;
  constexpr Index deepest = 4096 / bytes;
  alignas(bytes) Samples unpacked[deepest * Tile::height];
  alignas(bytes) Samples totals[columns_at_once][Tile::height];
  for (Index top = 0; top < inner.rows; top += deepest) {
    const Index depth = std::min(deepest, inner.rows - top);
    for (Index k = 0; k < depth; ++k) {
      unpack_marker(z, top + k, first, Tile::height, unpacked + k * Tile::height, 1, Samples::lanes);
    }
    for (Index left = 0; left < y.cols; left += Tile::width) {
      const R* columns[Tile::width];
      for (Index j = 0; j < Tile::width; ++j) columns[j] = &inner(top, std::min(left + j, y.cols - 1));
      const Tile tile(unpacked, depth, [&](Index k, Index j) { return columns[j][k]; });
#pragma GCC unroll 24
      for (Index k = 0; k < Tile::height * Tile::width; ++k)
        totals[left + k % Tile::width][k / Tile::width].parts += tile.sums[k / Tile::width][k % Tile::width].parts;
    }
  }
  for (Index j = 0; j < y.cols; ++j) {
    for (Index i = 0; i < std::min(Tile::height * Samples::size, y.rows - first); ++i)
      y(first + i, j) += totals[j][i / Samples::size].parts[i % Samples::size];
  }
}

}  // namespace

template <std::floating_point R>
void add_packed_product(const PackedMarkers<R>& z, View<const R> x, View<R> inner, View<R> y) {
  const auto tasks = split({0, inner.rows}, markers_in_task);
  const auto strips = split({0, y.rows}, sample_strip_bytes / Index{sizeof(R)});
  for (const Range cols : split({0, x.cols}, columns_at_once)) {
#pragma omp parallel if (tasks.size() > 1 || strips.size() > 8)
    {
#pragma omp for schedule(dynamic)
      for (const Range markers : tasks) {
        with_widest_vectors(
            [&]<int bytes>() { sum_over_samples<bytes, R>(z, markers, x.col_range(cols), inner.col_range(cols)); });
      }
#pragma omp for schedule(dynamic) nowait
      for (const Range rows : strips) {
        with_widest_vectors([&]<int bytes>() {
          for (Index first = rows.begin; first < rows.end; first += SumTile<R, bytes>::height * Pack<R, bytes>::size)
            sum_over_markers<bytes, R>(z, first, inner.col_range(cols), y.col_range(cols));
        });
      }
    }
  }
}

template void add_packed_product(const PackedMarkers<float>&, View<const float>, View<float>, View<float>);
template void add_packed_product(const PackedMarkers<double>&, View<const double>, View<double>, View<double>);

}  // namespace eigenstream::cpu
