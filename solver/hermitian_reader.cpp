#include "solver/hermitian_reader.hpp"

#include <fmt/core.h>

#include "ooc/error.hpp"
#include "ooc/transfer.hpp"

namespace eigenstream {

HermitianReader::HermitianReader(const Source& source, Triangle triangle, ScalarType working_type)
    : source_(source), triangle_(triangle), working_type_(working_type) {}

void HermitianReader::read(Index row, Index col, AnyView block) {
  read_before_rounding(source_.info(), block, [&]<Scalar T>(View<T> unrounded) { read_as(row, col, unrounded); });
}

void HermitianReader::read_piece(Index row, Index col, AnyView piece) {
  if (row == col && piece.rows == piece.cols && piece.rows > smallest_halved) return read_square(row, piece);
  // Where a block and its mirror image must be read together, square parts suit both best.
  const bool together = compares() && is_single(piece.type) && !is_single(source_.info().type);
  const Index upper = together ? piece.rows : std::clamp<Index>(col + piece.cols - row, 0, piece.rows);
  for_each_part(piece.row_range({0, upper}), [&](Index i, Index j, AnyView part) { read(row + i, col + j, part); });
  if (upper < piece.rows) read_piece_below_diagonal(row + upper, col, piece.row_range({upper, piece.rows}));
}

/// By halves, so that little of it takes the slow way of the diagonal, and nothing is read twice.
void HermitianReader::read_square(Index first, AnyView square) {
  const Range top{0, round_up(square.rows / 2, smallest_halved)};
  const Range bottom{top.end, square.rows};
  read_piece(first, first, square(top, top));
  read_piece(first + top.end, first, square(bottom, top));
  read_piece(first + top.end, first + top.end, square(bottom, bottom));
  for_each_part(square(top, bottom), [&](Index i, Index j, AnyView part) {
    dispatch(part.type, [&]<Scalar T>() {
      const View<T> from = square(bottom, top).as<T>();
      const View<T> to = part.as<T>();
      for (const Range strip : split({0, to.rows}, 8)) {
        for (Index c = 0; c < to.cols; ++c) {
          for (Index r = strip.begin; r < strip.end; ++r) to(r, c) = conj(from(j + c, i + r));
        }
      }
    });
  });
}

void HermitianReader::read_piece_below_diagonal(Index row, Index col, AnyView piece) {
  const Range rows{row, row + piece.rows};
  const Range cols{col, col + piece.cols};
  const Grain own = source_.grain(rows, cols);
  const Grain mirrored = transposed(source_.grain(cols, rows));
  const auto each = [&](Grain grain, const ReadBlock& work) {
    for_each_part(piece, [&](Index i, Index j, AnyView part) { work(row + i, col + j, part); }, grain);
  };
  if (!compares() || own == mirrored) {
    return each(triangle_ == Triangle::upper ? mirrored : own, std::bind_front(&HermitianReader::read, this));
  }
  each(own, std::bind_front(&Source::read, &source_));
  each(mirrored, [&](Index i, Index j, AnyView part) {
    dispatch(part.type, [&]<Scalar T>() { read_as(i, j, part.as<T>(), true); });
  });
}

template <Scalar T>
void HermitianReader::read_as(Index row, Index col, View<T> block, bool filled) {
  Statistics found;
  if (row < col + block.cols || !read_below_diagonal(row, col, block, filled, found)) {
    found = {};
    read_entry_by_entry(row, col, block, found);
  }
  const std::scoped_lock lock(mutex_);
  total_.largest = std::max(total_.largest, found.largest);
  total_.trace += found.trace;
  total_.squares += found.squares;
  if (found.asymmetry > total_.asymmetry) {
    total_.asymmetry = found.asymmetry;
    total_.worst_row = found.worst_row;
    total_.worst_col = found.worst_col;
  }
}

/// The fast path for nearly every block. Returns false on meeting anything that needs a closer look.
template <Scalar T>
bool HermitianReader::read_below_diagonal(Index row, Index col, View<T> block, bool filled, Statistics& found) const {
  const bool compare = compares();
  const auto mirror = thread_buffer<T>(0, block.cols, block.rows);
  if (triangle_ != Triangle::upper && !filled) source_.read(row, col, block);
  if (triangle_ == Triangle::upper || compare) source_.read(col, row, mirror);

  double squares = 0;
  for (Index j = 0; j < block.cols; ++j) {
    T* column = &block(0, j);
    const T* mirrored = &mirror(j, 0);
    // A filled block has left the cache, and its columns may be too short for the processor to fetch ahead.
    constexpr Index columns_ahead = 8;
    for (Index i = 0; filled && j + columns_ahead < block.cols && i < block.rows; i += 64 / Index{sizeof(T)}) {
      __builtin_prefetch(&block(i, j + columns_ahead));
    }
    if (triangle_ == Triangle::upper) {
      for (Index i = 0; i < block.rows; ++i) column[i] = conj(mirrored[i * mirror.ld]);
    }
    double largest = 0;
    double column_squares = 0;
#pragma omp simd reduction(max : largest) reduction(+ : column_squares)
    for (Index i = 0; i < block.rows; ++i) {
      largest = std::max(largest, entry_size(column[i]));
      column_squares += abs2(scalar_cast<Wide<T>>(column[i]));
    }
    found.largest = std::max(found.largest, largest);
    squares += column_squares;
    for (Index i = 0; compare && i < block.rows; ++i) {
      const T difference = column[i] - conj(mirrored[i * mirror.ld]);
      if (difference == T{0}) continue;
      if (!is_finite(difference)) return false;
      if (entry_size(difference) > found.asymmetry) {
        found.asymmetry = entry_size(difference);
        found.worst_row = row + i;
        found.worst_col = col + j;
      }
    }
  }
  found.squares = 2.0L * squares;
  return squares_are_exact(squares, found.largest);
}

template <Scalar T>
void HermitianReader::read_entry_by_entry(Index row, Index col, View<T> block, Statistics& found) const {
  const auto mirror = thread_buffer<T>(0, block.cols, block.rows);
  source_.read(row, col, block);
  source_.read(col, row, mirror);
  const auto require_finite = [&](T value, Index i, Index j) {
    if (!is_finite(value)) refuse_entry(source_.info(), scalar_cast<Complex128>(value), i, j);
  };

  for (Index c = 0; c < block.cols; ++c) {
    for (Index r = 0; r < block.rows; ++r) {
      const Index i = row + r;
      const Index j = col + c;
      const T here = block(r, c);
      const T across = conj(mirror(c, r));
      const bool trust_here = triangle_ == Triangle::upper ? i <= j : i >= j;
      if (trust_here || triangle_ == Triangle::both) require_finite(here, i, j);
      if (!trust_here || triangle_ == Triangle::both) require_finite(across, j, i);
      const T value = i == j ? T{real(here)} : (trust_here ? here : across);
      block(r, c) = value;
      if (i < j) continue;

      const long double re = real(value);
      const long double im = imag(value);
      found.largest = std::max(found.largest, entry_size(value));
      found.squares += (i == j ? 1 : 2) * (re * re + im * im);
      if (i == j) found.trace += re;
      if (triangle_ == Triangle::both && entry_size(here - across) > found.asymmetry) {
        found.asymmetry = entry_size(here - across);
        found.worst_row = i;
        found.worst_col = j;
      }
    }
  }
}

Invariants HermitianReader::finish(Communicator& workers) const {
  const MatrixInfo& info = source_.info();
  const double largest = workers.max(total_.largest);
  const double asymmetry = workers.max(total_.asymmetry);
  const double rounding = allowed_asymmetry(info, working_type_, largest);
  if (asymmetry > rounding && asymmetry == total_.asymmetry) {
    const bool complex = is_complex_type(info.type);
    throw usage_error(
        fmt::format("{} is not {}: the entry at row {}, column {} (counting from 0) differs from {}its mirror image by "
                    "{:.3g}, where rounding would explain {:.3g}",
                    info.name, complex ? "Hermitian" : "symmetric", total_.worst_row, total_.worst_col,
                    complex ? "the conjugate of " : "", asymmetry, rounding),
        "give --triangle lower or --triangle upper to use that half alone");
  }

  require_in_range(info, largest, working_type_);
  const double scale = scale_for(largest, working_type_);
  return {.scale = scale,
          .trace = workers.sum(static_cast<double>(total_.trace * scale)),
          .frobenius = std::sqrt(workers.sum(static_cast<double>(total_.squares * scale * scale)))};
}

}  // namespace eigenstream
