#include "bindings/scalapack/windows.hpp"

#include <fmt/core.h>

#include "ooc/algebra/algebra.hpp"
#include "ooc/core/transpose.hpp"

namespace eigenstream::library {
namespace {

/// Of the squares in which a block is rearranged.
constexpr Index square_side = 512;

void for_each_square(Index row, Index col, AnyConstView block,
                     const std::function<void(Index row, Index col, AnyConstView part)>& visit) {
  for (const Range rows : split({0, block.rows}, square_side)) {
    for (const Range cols : split({0, block.cols}, square_side))
      visit(row + rows.begin, col + cols.begin, block(rows, cols));
  }
}

}  // namespace

SubmatrixWindow::SubmatrixWindow(DistributedMatrix& whole, const Operand& part)
    : whole_(whole), row_(part.place.row - 1), col_(part.place.col - 1), info_(whole.info()) {
  info_.name = fmt::format("{} (argument {})", part.name, part.place.argument);
  info_.rows = part.rows;
  info_.cols = part.cols;
}

void TransposingSink::write(Index row, Index col, AnyConstView block) {
  for_each_square(row, col, block, [&](Index i, Index j, AnyConstView part) {
    AnyMatrix transposed(part.cols, part.rows, part.type);
    copy_transposed(part, transposed.view());
    sink_.write(j, i, transposed.view());
  });
}

void TriangleSink::write(Index row, Index col, AnyConstView block) {
  for_each_square(row, col, block, [&](Index i, Index j, AnyConstView part) {
    if (i + part.rows <= j) return;
    AnyMatrix lower(part.rows, part.cols, part.type);
    AnyMatrix mirrored(part.cols, part.rows, part.type);
    if (i < j + part.cols - 1) {
      upper_ ? matrix_.read(j, i, mirrored.view()) : matrix_.read(i, j, lower.view());
      if (upper_) copy_adjoint(mirrored.view(), lower.view());
    }
    for (Index k = 0; k < part.cols; ++k) {
      const Range below{std::clamp<Index>(j + k - i, 0, part.rows), part.rows};
      if (!below.empty()) convert(part(below, {k, k + 1}), lower.view()(below, {k, k + 1}));
    }
    if (!upper_) return matrix_.write(i, j, lower.view());
    copy_adjoint(lower.view(), mirrored.view());
    matrix_.write(j, i, mirrored.view());
  });
}

}  // namespace eigenstream::library
