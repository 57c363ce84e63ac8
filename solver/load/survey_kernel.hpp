// The kernel with which a device checks the entries that it has fetched.
#pragma once

#include "ooc/core/stack.hpp"
#include "ooc/io/entries.hpp"

namespace eigenstream::kernels {

enum Tally : std::uint8_t { largest_entry, sum_of_squares, largest_asymmetry, sum_of_diagonal, tally_count };

/// Where a block's entries come from: where they stand, or from the Hermitian matrix's lower or upper triangle.
enum class Trust : std::uint8_t { all, lower, upper };

/// A point adds to its own tallies the entries that equal its place modulo the extent. A NaN or an infinity ends up in
/// the squares.
template <Scalar T>
struct SurveyBlock {
  View<T> block;
  View<T> mirror;  ///< across the diagonal, and so the block itself if it lies on it; without data if not needed
  Trust trust;
  bool compares;
  Stack<double> tallies;

  EIGENSTREAM_PORTABLE void operator()(Index first_row, Index first_col, Index /*k*/) const {
    const bool on_diagonal = mirror.data == block.data;
    double largest = 0;
    double squares = 0;
    double asymmetry = 0;
    double trace = 0;
    for (Index c = first_col; c < block.cols; c += tallies.first.cols) {
      for (Index r = first_row; r < block.rows; r += tallies.first.rows) {
        if (on_diagonal && r < c) continue;
        T value = block(r, c);
        if (mirror.data != nullptr) {
          const T across = conj(mirror(c, r));
          if (compares) {
            asymmetry = std::max(asymmetry, entry_size(value - across));
            squares += 0 * abs2(scalar_cast<Wide<T>>(value - across));
          }
          if (trust == Trust::upper) block(r, c) = value = across;
          if (on_diagonal && r == c) {
            value = T{real(value)};
            trace += real(value);
          }
          if (on_diagonal) mirror(c, r) = conj(value);
        }
        const double copies = trust == Trust::all || (on_diagonal && r == c) ? 1 : 2;
        largest = std::max(largest, entry_size(value));
        squares += copies * abs2(scalar_cast<Wide<T>>(value));
      }
    }
    const auto tally = [&](Tally which) -> double& { return tallies[which](first_row, first_col); };
    tally(largest_entry) = std::max(tally(largest_entry), largest);
    tally(sum_of_squares) += squares;
    tally(sum_of_diagonal) += trace;
    tally(largest_asymmetry) = std::max(tally(largest_asymmetry), asymmetry);
  }
};

}  // namespace eigenstream::kernels
