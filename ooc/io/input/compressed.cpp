#include "ooc/io/input/compressed.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"

namespace eigenstream {

CompressedRowsSource::CompressedRowsSource(const CompressedRows& rows, int threads, std::string name) : rows_(rows) {
  const IndexList starts = rows.starts;
  const IndexList cols = rows.cols;
  const Index order = starts.size() - 1;
  const Index entries = cols.size();
  constexpr Index entries_worth_a_team = 1 << 18;
  Index falls = 0;
  Index first_stray = entries;
#pragma omp parallel num_threads(threads) if (entries > entries_worth_a_team)
  {
#pragma omp for schedule(static) reduction(+ : falls) nowait
    for (Index i = 0; i < order; ++i) falls += starts[i + 1] < starts[i] ? 1 : 0;
#pragma omp for schedule(static) reduction(min : first_stray)
    for (Index k = 0; k < entries; ++k) {
      if (cols[k] < 0 || cols[k] >= order) first_stray = std::min(first_stray, k);
    }
  }
  if (order < 1 || starts[0] != 0 || falls > 0 || starts[order] != entries || rows.values.rows != entries ||
      rows.values.cols != 1) {
    throw usage_error("the arrays of the sparse matrix do not fit together",
                      "give row starts that rise from 0 to the number of entries, and a column and a value for each");
  }
  if (first_stray < entries) {
    throw usage_error(fmt::format("the column {} is outside a matrix of order {}", cols[first_stray], order),
                      "count from 0");
  }
  info_ = {.name = std::move(name),
           .format = "memory",
           .rows = order,
           .cols = order,
           .type = rows.values.type,
           .sparse = true,
           .listed = entries};
}

void CompressedRowsSource::read(Index row, Index col, AnyView block) const {
  Matrix<Complex128> sums(block.rows, block.cols);
  read_entries({row, row + block.rows}, {col, col + block.cols},
               [&](Index i, Index j, Complex128 value) { sums(i - row, j - col) += value; });
  convert(sums.view(), block);
}

void CompressedRowsSource::read_entries(Range rows, Range cols, const VisitEntry& visit) const {
  dispatch(rows_.values.type, [&]<Scalar T>() {
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index k = rows_.starts[i]; k < rows_.starts[i + 1]; ++k) {
        const Index j = rows_.cols[k];
        if (cols.contains(j)) visit(i, j, scalar_cast<Complex128>(rows_.values.as<T>()(k, 0)));
      }
    }
  });
}

}  // namespace eigenstream
