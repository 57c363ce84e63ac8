// What every reader of an input does with its entries: measures them, and chooses a scale.
#pragma once

#include <array>

#include "ooc/io/entries.hpp"
#include "solver/state/problem_size.hpp"

namespace eigenstream {

struct EntrySizes {
  double largest = 0;
  double squares = 0;  ///< not finite if an entry is not

  /// Whether the squares have met no NaN, overflow or underflow.
  bool exact() const { return std::isfinite(squares) && (largest == 0 || largest > 1e-140); }
};

/// Of a host block, or of the differences between two.
void add_entry_sizes(AnyConstView a, EntrySizes& sizes);
void add_difference_sizes(AnyConstView a, AnyConstView b, EntrySizes& sizes);

/// One of three buffers of the calling thread. Columns of an odd number of cache lines spare transposed reads
/// conflicts.
template <Scalar T>
View<T> thread_buffer(int which, Index rows, Index cols) {
  thread_local std::array<std::vector<T>, 3> buffers;
  auto& buffer = buffers.at(which);
  constexpr Index line = 64 / sizeof(T);
  const Index ld = (ceil_div(rows, line) | 1) * line;
  if (std::ssize(buffer) < ld * cols) buffer.resize(ld * cols);
  return {buffer.data(), rows, cols, ld};
}

/// Has `read` fill a typed view, and that `block`. Entries beyond single precision's range are seen for what they are.
template <class Read>
void read_before_rounding(const MatrixInfo& info, AnyView block, const Read& read) {
  dispatch(block.type, [&]<Scalar T>() {
    if (!is_single(block.type) || is_single(info.type)) return read(block.as<T>());
    const auto wide = thread_buffer<Wide<T>>(1, block.rows, block.cols);
    read(wide);
    convert(wide, block);
  });
}

/// Throws a usage error if the working type is too narrow for a matrix with this largest entry.
void require_in_range(const MatrixInfo& info, double largest, ScalarType working_type);

/// What forming a Hermitian matrix by products of length n leaves, in the coarser of its own and the working precision.
double allowed_asymmetry(const MatrixInfo& info, ScalarType working_type, double largest);

/// 1 for most matrices, which saves a sweep.
double scale_for(double largest, ScalarType working_type);

}  // namespace eigenstream
