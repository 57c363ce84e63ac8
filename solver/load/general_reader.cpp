#include "solver/load/general_reader.hpp"

#include "ooc/tiles/transfer.hpp"

namespace eigenstream {

void GeneralReader::read(Index row, Index col, AnyView block) {
  read_before_rounding(source_.info(), block, [&]<Scalar T>(View<T> unrounded) {
    if (!adjoint_) return read_and_count(row, col, unrounded);
    const auto mirror = thread_buffer<T>(0, block.cols, block.rows);
    read_and_count(col, row, mirror);
    for (Index j = 0; j < block.cols; ++j) {
      for (Index i = 0; i < block.rows; ++i) unrounded(i, j) = conj(mirror(j, i));
    }
  });
}

void GeneralReader::read_piece(Index row, Index col, AnyView piece) {
  const Range rows{row, row + piece.rows};
  const Range cols{col, col + piece.cols};
  const Grain grain = adjoint_ ? transposed(source_.grain(cols, rows)) : source_.grain(rows, cols);
  for_each_part(piece, [&](Index i, Index j, AnyView part) { read(row + i, col + j, part); }, grain);
}

template <Scalar T>
void GeneralReader::read_and_count(Index row, Index col, View<T> block) {
  source_.read(row, col, block);
  EntrySizes sizes;
  add_entry_sizes(block, sizes);
  const bool exact = sizes.exact();
  long double squares = exact ? sizes.squares : 0;
  for (Index j = 0; !exact && j < block.cols; ++j) {
    for (Index i = 0; i < block.rows; ++i) {
      const auto entry = scalar_cast<Complex128>(block(i, j));
      if (!is_finite(entry)) refuse_entry(source_.info(), entry, row + i, col + j);
      squares += static_cast<long double>(entry.re) * entry.re + static_cast<long double>(entry.im) * entry.im;
    }
  }
  const std::scoped_lock lock(mutex_);
  largest_ = std::max(largest_, sizes.largest);
  squares_ += squares;
}

Invariants GeneralReader::finish(Communicator& workers, ScalarType working_type) const {
  const double overall = workers.max(largest_);
  require_in_range(source_.info(), overall, working_type);
  const double scale = scale_for(overall, working_type);
  return {.scale = scale, .frobenius = std::sqrt(workers.sum(squares(scale)))};
}

}  // namespace eigenstream
