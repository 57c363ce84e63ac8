// Where each entry of a dense matrix lies in a sequence of numbers: pure index arithmetic.
#pragma once

#include <cstdint>

#include "ooc/core/view.hpp"
#include "ooc/io/element.hpp"

namespace eigenstream {

enum class Order : std::uint8_t { column_major, row_major };

/// The entries of a matrix that a file gives.
enum class Part : std::uint8_t { whole, lower, upper };

/// How the triangle that is not stored follows from the one that is.
enum class Symmetry : std::uint8_t { hermitian, symmetric, skew };

template <Scalar T>
constexpr T reflect(T entry, Symmetry symmetry) {
  if (symmetry == Symmetry::skew) return -entry;
  return symmetry == Symmetry::hermitian ? conj(entry) : entry;
}

/// A line is a column in column-major order and a row in row-major order; a position is an index along it.
struct FileLayout {
  Index rows = 0;
  Index cols = 0;
  Element element;
  Order order = Order::column_major;
  Part part = Part::whole;
  Symmetry symmetry = Symmetry::hermitian;  ///< a skew triangle leaves out the diagonal
  bool packed = true;                       ///< false: a triangle's lines keep their full length

  Index line_count() const { return order == Order::column_major ? cols : rows; }
  Index line_length() const { return order == Order::column_major ? rows : cols; }

  /// The positions that `line` holds.
  Range stored(Index line) const {
    if (part == Part::whole) return {0, line_length()};
    return starts_at_diagonal() ? Range{line + gap(), rows} : Range{0, line + 1 - gap()};
  }

  /// How many numbers come before the one at `position` of `line`.
  Index index(Index line, Index position) const {
    if (part == Part::whole || !packed) return line * line_length() + position;
    const Index triangle = line * (line + 1) / 2;
    if (starts_at_diagonal()) return line * rows - triangle - (line + 1) * gap() + position;
    return triangle - line * gap() + position;
  }

  Index count() const { return part == Part::whole || !packed ? rows * cols : rows * (rows + 1) / 2 - rows * gap(); }
  Index bytes() const { return count() * element.size; }

  /// The same numbers, taken as the transpose.
  FileLayout transposed() const {
    const Order other_order = order == Order::row_major ? Order::column_major : Order::row_major;
    const Part other_part = part == Part::lower ? Part::upper : Part::lower;
    return {cols, rows, element, other_order, part == Part::whole ? part : other_part, symmetry, packed};
  }

  /// A complex diagonal may hold imaginary parts, so only a real triangle is Hermitian by construction.
  bool hermitian() const { return part != Part::whole && symmetry != Symmetry::skew && element.kind != 'c'; }

 private:
  bool starts_at_diagonal() const { return (part == Part::lower) == (order == Order::column_major); }
  Index gap() const { return symmetry == Symmetry::skew ? 1 : 0; }
};

}  // namespace eigenstream
