#include "ooc/io/source.hpp"

#include <algorithm>

#include "ooc/core/transpose.hpp"

namespace eigenstream {

void convert(AnyConstView from, AnyView to) {
  dispatch(from.type, [&]<Scalar From>() {
    dispatch(to.type, [&]<Scalar To>() {
      for (Index j = 0; j < to.cols; ++j) {
        const From* column = &from.as<From>()(0, j);
        if constexpr (std::same_as<From, To>) {
          std::copy_n(column, to.rows, &to.as<To>()(0, j));
        } else {
          std::transform(column, column + to.rows, &to.as<To>()(0, j), scalar_cast<To, From>);
        }
      }
    });
  });
}

void Source::read_adjoint(Index row, Index col, AnyView block) const {
  if (block.empty()) return;
  std::vector<std::byte> memory(block.rows * block.cols * size_of(block.type));
  const AnyView mirror(memory.data(), block.cols, block.rows, block.cols, block.type);
  read(col, row, mirror);
  copy_adjoint(mirror, block);
}

void Source::read_entries(Range rows, Range cols, const VisitEntry& visit) const {
  constexpr Index side = 128;
  Matrix<Complex128> block(std::min(side, rows.size()), std::min(side, cols.size()));
  for (const Range down : split(rows, side)) {
    for (const Range across : split(cols, side)) {
      read(down.begin, across.begin, block.view().corner(down.size(), across.size()));
      for (Index j = 0; j < across.size(); ++j) {
        for (Index i = 0; i < down.size(); ++i) {
          if (block(i, j) != Complex128{0}) visit(down.begin + i, across.begin + j, block(i, j));
        }
      }
    }
  }
}

MemorySource::MemorySource(AnyConstView matrix)
    : matrix_(matrix),
      info_{.name = "the matrix", .format = "memory", .rows = matrix.rows, .cols = matrix.cols, .type = matrix.type} {}

void MemorySource::read(Index row, Index col, AnyView block) const {
  convert(matrix_({row, row + block.rows}, {col, col + block.cols}), block);
}

void MemorySink::write(Index row, Index col, AnyConstView block) {
  convert(block, matrix_({row, row + block.rows}, {col, col + block.cols}));
}

}  // namespace eigenstream
