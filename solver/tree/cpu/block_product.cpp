// Each thread takes a row of blocks and a strip of columns. The blocks are already packed, and the vectors are read
// where they lie, since products this thin would not repay a copy.
#include "solver/tree/block_product.hpp"

#include "ooc/algebra/cpu/simd.hpp"

namespace eigenstream::cpu {
namespace {

/// The sums of a tile take three quarters of the vector registers: 24 of 32, or 12 of 16.
constexpr Index tile_columns = 6;
constexpr Index vectors_in_tile(int bytes) { return bytes == 64 ? 4 : 2; }
constexpr Index strip_width = 16 * tile_columns;

/// The blocks come from the second-level cache, and the vectors from memory in runs too short for the processor's own
/// prefetching.
constexpr Index cache_line = 64;
constexpr Index columns_ahead = 6;

/// sums ← `count` vectors of rows from `top` on, for the columns from `left` on. Past the last it repeats that one.
template <std::floating_point R, int bytes, Index count>
EIGENSTREAM_INLINE void multiply_tile(const BlockProduct<R>& product, const BlockRow& row, Index top, Index left,
                                      View<R> sums) {
  using Some = Pack<R, bytes>;
  Some tile[tile_columns][count];
  const R* a = product.operands + product.blocks[row.blocks.begin].operand + top;
  const Index height = padded_height(row.rows);
  for (Index b = row.blocks.begin; b < row.blocks.end; ++b) {
    const Block& block = product.blocks[b];
    const View<const R> x =
        (Block::reads_vectors(block.kind) ? product.vectors : product.expansions).row_range(block.source);
    const R* columns[tile_columns];
#pragma GCC unroll 6
    for (Index j = 0; j < tile_columns; ++j) columns[j] = &x(0, std::min(left + j, x.cols - 1));
    for (Index k = 0; k < x.rows; ++k, a += height) {
      Some entries[count];
#pragma GCC unroll 4
      for (Index line = 0; line < count * bytes; line += cache_line) {
        __builtin_prefetch(a + columns_ahead * height + line / Index{sizeof(R)});
      }
#pragma GCC unroll 4
      for (Index v = 0; v < count; ++v) entries[v] = Some(a + v * Some::size);
#pragma GCC unroll 6
      for (Index j = 0; j < tile_columns; ++j) {
#pragma GCC unroll 4
        for (Index v = 0; v < count; ++v) tile[j][v].add(columns[j][k], entries[v]);
      }
    }
  }
#pragma GCC unroll 6
  for (Index j = 0; j < tile_columns; ++j) {
#pragma GCC unroll 4
    for (Index v = 0; v < count; ++v) tile[j][v].store(&sums(top + v * Some::size, j));
  }
}

/// Covers the rows from `top` on with the largest tiles that fit, down to a single vector of eight entries.
template <std::floating_point R, int bytes, Index count>
EIGENSTREAM_INLINE void multiply_tiles(const BlockProduct<R>& product, const BlockRow& row, Index top, Index left,
                                       View<R> sums) {
  constexpr Index rows = count * Pack<R, bytes>::size;
  for (; top + rows <= padded_height(row.rows); top += rows)
    multiply_tile<R, bytes, count>(product, row, top, left, sums);
  if constexpr (count > 1) {
    multiply_tiles<R, bytes, count - 1>(product, row, top, left, sums);
  } else if constexpr (rows > 8) {
    multiply_tiles<R, bytes / 2, 1>(product, row, top, left, sums);
  }
}

template <std::floating_point R>
EIGENSTREAM_INLINE void store_rows(const BlockProduct<R>& product, const BlockRow& row, View<const R> from,
                                   Index left) {
  for (Index j = 0; j < from.cols; ++j) {
    R* column = &product.result(0, left + j);
    if (product.places == nullptr && !row.adds) {
      std::copy_n(&from(0, j), from.rows, column + row.rows.begin);
      continue;
    }
    for (Index i = 0; i < from.rows; ++i) {
      R& entry = column[product.places == nullptr ? row.rows.begin + i : product.places[row.rows.begin + i]];
      entry = row.adds ? entry + from(i, j) : from(i, j);
    }
  }
}

template <std::floating_point R>
EIGENSTREAM_INLINE void prefetch_column(const BlockProduct<R>& product, const BlockRow& row, Index j) {
  constexpr Index step = cache_line / sizeof(R);
  for (Index b = row.blocks.begin; b < row.blocks.end; ++b) {
    const Block& block = product.blocks[b];
    const R* x = &(Block::reads_vectors(block.kind) ? product.vectors : product.expansions)(0, j);
    for (Index i = block.source.begin; i < block.source.end; i += step) __builtin_prefetch(x + i, 0, 2);
  }
  // The rows go to the two children in turn, so a pair of neighbours usually finds both runs.
  for (Index i = row.rows.begin; i + 1 < row.rows.end; i += step) {
    for (const Index k : {i, i + 1}) {
      __builtin_prefetch(&product.result(product.places == nullptr ? k : product.places[k], j), 0, 2);
    }
  }
}

template <std::floating_point R, int bytes>
EIGENSTREAM_INLINE void multiply_strip(const BlockProduct<R>& product, const BlockRow& row, Range strip) {
  if (row.blocks.empty()) return store_rows(product, row, product.vectors(row.rows, strip), strip.begin);
  alignas(bytes) R memory[block_height * tile_columns];
  for (Index left = strip.begin; left < strip.end; left += tile_columns) {
    const View<R> sums{memory, row.rows.size(), std::min(tile_columns, strip.end - left), block_height};
    for (Index j = left + tile_columns; j < std::min(left + 2 * tile_columns, strip.end); ++j)
      prefetch_column(product, row, j);
    multiply_tiles<R, bytes, vectors_in_tile(bytes)>(product, row, 0, left, sums);
    store_rows<R>(product, row, sums, left);
  }
}

}  // namespace

template <std::floating_point R>
void multiply_blocks(const BlockProduct<R>& product) {
  const auto strips = split({0, product.result.cols}, strip_width);
  const Index items = product.count * std::ssize(strips);
  // Neighbouring rows of blocks read the same rows of the vectors, so a thread takes a few in turn.
#pragma omp parallel for schedule(dynamic, 4) if (items > 4)
  for (Index item = 0; item < items; ++item) {
    with_widest_vectors([&]<int bytes>() {
      multiply_strip<R, bytes>(product, product.rows[item % product.count], strips[item / product.count]);
    });
  }
}

template void multiply_blocks(const BlockProduct<float>&);
template void multiply_blocks(const BlockProduct<double>&);

}  // namespace eigenstream::cpu
