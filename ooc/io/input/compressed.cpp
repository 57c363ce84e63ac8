#include "ooc/io/input/compressed.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"

namespace eigenstream {

CompressedRowsSource::CompressedRowsSource(std::span<const Index> starts, std::span<const Index> cols,
                                           AnyConstView values)
    : starts_(starts), cols_(cols), values_(values) {
  const Index order = std::ssize(starts) - 1;
  if (order < 1 || starts.front() != 0 || !std::ranges::is_sorted(starts) || starts.back() != std::ssize(cols) ||
      values.rows != std::ssize(cols) || values.cols != 1) {
    throw usage_error("the arrays of the sparse matrix do not fit together",
                      "give row starts that rise from 0 to the number of entries, and a column and a value for each");
  }
  const auto stray = std::ranges::find_if(cols, [&](Index col) { return col < 0 || col >= order; });
  if (stray != cols.end()) {
    throw usage_error(fmt::format("the column {} is outside a matrix of order {}", *stray, order), "count from 0");
  }
  info_ = {.name = "the matrix", .format = "memory", .rows = order, .cols = order, .type = values.type};
}

void CompressedRowsSource::read(Index row, Index col, AnyView block) const {
  Matrix<Complex128> sums(block.rows, block.cols);
  read_entries({row, row + block.rows}, {col, col + block.cols},
               [&](Index i, Index j, Complex128 value) { sums(i - row, j - col) += value; });
  convert(sums.view(), block);
}

void CompressedRowsSource::read_entries(Range rows, Range cols, const VisitEntry& visit) const {
  dispatch(values_.type, [&]<Scalar T>() {
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index k = starts_[i]; k < starts_[i + 1]; ++k) {
        if (cols.contains(cols_[k])) visit(i, cols_[k], scalar_cast<Complex128>(values_.as<T>()(k, 0)));
      }
    }
  });
}

}  // namespace eigenstream
