#include "solver/load/hermitian_reader.hpp"

#include <fmt/core.h>

#include <cstring>

#include "ooc/core/error.hpp"
#include "ooc/core/transpose.hpp"
#include "ooc/tiles/transfer.hpp"

namespace eigenstream {
namespace {

/// Blocks are compared with their mirror images in pieces of this size, which stay in the cache.
constexpr Index compared_rows = 32;
constexpr Index compared_cols = 512;

AnyView reader_buffer(int which, Index rows, Index cols, ScalarType type) {
  return dispatch(type, [&]<Scalar T>() { return AnyView(thread_buffer<T>(which, rows, cols)); });
}

bool have_same_bits(AnyConstView a, AnyConstView b) {
  for (Index j = 0; j < a.cols; ++j) {
    const Range column{j, j + 1};
    if (std::memcmp(a.col_range(column).data, b.col_range(column).data, a.rows * size_of(a.type)) != 0) return false;
  }
  return true;
}

/// The row and the column of the first entry that differs by at least `size`.
std::pair<Index, Index> find_difference(AnyConstView a, AnyConstView b, double size) {
  return dispatch(a.type, [&]<Scalar T>() {
    for (Index j = 0; j < a.cols; ++j) {
      for (Index i = 0; i < a.rows; ++i) {
        const auto difference = scalar_cast<Wide<T>>(a.as<T>()(i, j)) - scalar_cast<Wide<T>>(b.as<T>()(i, j));
        if (entry_size(difference) >= size) return std::pair(i, j);
      }
    }
    return std::pair<Index, Index>();
  });
}

}  // namespace

HermitianReader::HermitianReader(const Source& source, Triangle triangle, ScalarType working_type)
    : source_(source), triangle_(triangle), working_type_(working_type) {}

HermitianReader::Approach HermitianReader::choose_approach() const {
  const Range first{0, 1};
  const Range last{source_.info().rows - 1, source_.info().rows};
  const Grain below = source_.grain(last, first);
  const Grain above = source_.grain(first, last);
  const bool upper = triangle_ == Triangle::upper;
  const Grain trusted = upper ? above : below;
  const bool adjoint = trusted == Grain::rows;
  return {adjoint, upper != adjoint, trusted != Grain::none, compares() && below != transposed(above)};
}

void HermitianReader::read_stored(Approach approach, Index row, Index col, AnyView block) const {
  approach.adjoint ? source_.read_adjoint(row, col, block) : source_.read(row, col, block);
}

void HermitianReader::read(Index row, Index col, AnyView block) { read_part(choose_approach(), row, col, block); }

void HermitianReader::read_part(Approach approach, Index row, Index col, AnyView block) {
  read_before_rounding(source_.info(), block, [&](AnyView unrounded) {
    if (row < col + block.cols) return read_entry_by_entry(row, col, unrounded);
    read_below_diagonal(approach, row, col, unrounded, false);
  });
}

void HermitianReader::read_piece(Index row, Index col, AnyView piece) {
  const Approach approach = choose_approach();
  const Range rows{row, row + piece.rows};
  const Range cols{col, col + piece.cols};
  if (row >= cols.end) return read_piece_below_diagonal(approach, row, col, piece);
  const auto read_above_diagonal = [&](Range down, Range across) {
    for_each_part(piece(down - row, across - col),
                  [&](Index i, Index j, AnyView part) { read_part(approach, down.begin + i, across.begin + j, part); });
  };
  const Range diagonal = intersect(rows, cols);
  if (diagonal.empty()) return read_above_diagonal(rows, cols);
  read_above_diagonal({row, diagonal.begin}, cols);
  read_above_diagonal(diagonal, {diagonal.end, cols.end});
  read_piece_below_diagonal(approach, diagonal.begin, col, piece(diagonal - row, {0, diagonal.begin - col}));
  read_square(approach, diagonal.begin, piece(diagonal - row, diagonal - col));
  read_piece_below_diagonal(approach, diagonal.end, col, piece.row_range({diagonal.end - row, piece.rows}));
}

/// It holds its own mirror image, so it is read once, in whole columns, and then settled where it lies.
void HermitianReader::read_square(Approach approach, Index first, AnyView square) {
  // Entries are checked before they are rounded, and so as they are read.
  const bool settled = rounds(square.type);
  const auto fill = [&](Index i, Index j, AnyView part) {
    Range rows{i, i + part.rows};
    if (settled) {
      if (rows.end > j) read_part(approach, first + i, first + j, part);
      return;
    }
    if (!compares()) rows = intersect(rows, approach.trusts_mirror ? Range{0, j + part.cols} : Range{j, square.rows});
    if (!rows.empty()) read_stored(approach, first + rows.begin, first + j, part.row_range(rows - i));
  };
  for_each_part(square, fill, approach.has_grain && !settled ? Grain::columns : Grain::none);

  const auto strips = split({0, square.rows}, compared_rows);
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (strips.size() > 8)
  for (Index k = 0; k < std::ssize(strips); ++k) {
    failure.guard([&] {
      const Range strip = strips[k];
      const Index row = first + strip.begin;
      const AnyView block = square(strip, {0, strip.begin});
      const AnyView mirror = square({0, strip.begin}, strip);
      if (settled || !settle_below_diagonal(approach, row, first, block, mirror)) copy_adjoint(block, mirror);
      if (settled) return;
      const AnyView corner = square(strip, strip);
      const AnyView image = reader_buffer(0, corner.rows, corner.cols, corner.type);
      if (approach.adjoint) {
        copy_adjoint(corner, image);
        convert(image, corner);
      } else {
        convert(corner, image);
      }
      dispatch(corner.type, [&]<Scalar T>() { settle_entry_by_entry(row, row, corner.as<T>(), image.as<T>()); });
    });
  }
  failure.rethrow();
}

void HermitianReader::read_piece_below_diagonal(Approach approach, Index row, Index col, AnyView piece) {
  const auto each = [&](Grain grain, const ReadBlock& work) {
    for_each_part(piece, [&](Index i, Index j, AnyView part) { work(row + i, col + j, part); }, grain);
  };
  if (approach.crossed && !rounds(piece.type)) {
    each(Grain::columns, [&](Index i, Index j, AnyView part) { read_stored(approach, i, j, part); });
    each(Grain::rows, [&](Index i, Index j, AnyView part) { read_below_diagonal(approach, i, j, part, true); });
    return;
  }
  const Grain trusted = approach.trusts_mirror ? Grain::rows : Grain::columns;
  each(approach.has_grain && !approach.crossed ? trusted : Grain::none,
       [&](Index i, Index j, AnyView part) { read_part(approach, i, j, part); });
}

void HermitianReader::read_below_diagonal(Approach approach, Index row, Index col, AnyView block, bool filled) {
  const AnyView mirror = reader_buffer(0, block.cols, block.rows, block.type);
  if (!filled && (compares() || !approach.trusts_mirror)) read_stored(approach, row, col, block);
  if (compares() || approach.trusts_mirror) read_stored(approach, col, row, mirror);
  settle_below_diagonal(approach, row, col, block, mirror);
}

/// The fast path for nearly every entry. Given the stored entries that are in use, leaves the trusted ones in `block`
/// and counts them. Returns whether `mirror` is known to be its adjoint.
bool HermitianReader::settle_below_diagonal(Approach approach, Index row, Index col, AnyView block,
                                            AnyConstView mirror) {
  Statistics found;
  EntrySizes sizes;
  EntrySizes differences;
  bool alike = compares();
  if (compares()) {
    for (const Range rows : split({0, block.rows}, compared_rows)) {
      for (const Range cols : split({0, block.cols}, compared_cols)) {
        const AnyView image = reader_buffer(2, cols.size(), rows.size(), block.type);
        const AnyConstView across = mirror(cols, rows);
        copy_adjoint(block(rows, cols), image);
        add_entry_sizes(approach.trusts_mirror ? across : AnyConstView(image), sizes);
        if (have_same_bits(image, across)) continue;
        alike = false;
        add_difference_sizes(image, across, differences);
        if (differences.largest > found.asymmetry) {
          const auto [j, i] = find_difference(image, across, differences.largest);
          found = {
              .asymmetry = differences.largest, .worst_row = row + rows.begin + i, .worst_col = col + cols.begin + j};
        }
        if (approach.trusts_mirror) copy_adjoint(across, block(rows, cols));
      }
    }
  } else if (approach.trusts_mirror) {
    add_entry_sizes(mirror, sizes);
    copy_adjoint(mirror, block);
  } else {
    add_entry_sizes(block, sizes);
  }
  if (!sizes.exact() || !std::isfinite(differences.squares)) {
    read_entry_by_entry(row, col, block);
    return false;
  }
  found.largest = sizes.largest;
  found.squares = 2.0L * sizes.squares;
  count(found);
  return alike || approach.trusts_mirror;
}

void HermitianReader::count(const Statistics& found) {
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

void HermitianReader::read_entry_by_entry(Index row, Index col, AnyView block) {
  const AnyView mirror = reader_buffer(0, block.cols, block.rows, block.type);
  source_.read(row, col, block);
  source_.read(col, row, mirror);
  dispatch(block.type, [&]<Scalar T>() { settle_entry_by_entry(row, col, block.as<T>(), mirror.as<T>()); });
}

/// Given the matrix's own entries in a block and in its mirror image, of which only those in use need be there.
template <Scalar T>
void HermitianReader::settle_entry_by_entry(Index row, Index col, View<T> block, View<T> mirror) {
  const bool compare = compares();
  Statistics found;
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
      if (trust_here || compare) require_finite(here, i, j);
      if (!trust_here || compare) require_finite(across, j, i);
      const T value = i == j ? T{real(here)} : (trust_here ? here : across);
      block(r, c) = value;
      if (i < j) continue;

      const long double re = real(value);
      const long double im = imag(value);
      found.largest = std::max(found.largest, entry_size(value));
      found.squares += (i == j ? 1 : 2) * (re * re + im * im);
      if (i == j) found.trace += re;
      if (compare && entry_size(here - across) > found.asymmetry) {
        found.asymmetry = entry_size(here - across);
        found.worst_row = i;
        found.worst_col = j;
      }
    }
  }
  count(found);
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
