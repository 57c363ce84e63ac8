#include "solver/load/centered.hpp"

#include "ooc/device/device.hpp"
#include "solver/load/general_reader.hpp"

namespace eigenstream {
namespace {

/// The side of a block that stays in a core's cache.
constexpr Index mean_block = 256;

/// The means of this many lines are small beside any budget.
constexpr Index few_lines = Index{1} << 16;

/// `sums` and the result have the parts of a complex number side by side.
template <Scalar T>
void sum_blocks(Communicator& workers, const Source& matrix, bool by_rows, std::vector<long double>& sums) {
  constexpr Index parts = is_complex<T> ? 2 : 1;
  const auto rows = split({0, matrix.info().rows}, mean_block);
  const auto cols = split({0, matrix.info().cols}, mean_block);
  const Index count = std::ssize(rows) * std::ssize(cols);
  const Range mine{count * workers.rank() / workers.size(), count * (workers.rank() + 1) / workers.size()};
  GeneralReader reader(matrix, false);
  std::mutex mutex;
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic)
  for (Index k = mine.begin; k < mine.end; ++k) {
    failure.guard([&] {
      const Range r = rows[k % std::ssize(rows)];
      const Range c = cols[k / std::ssize(rows)];
      const View<T> block = thread_buffer<T>(2, r.size(), c.size());
      reader.read(r.begin, c.begin, block);
      // Divided by a power of two first, so that no sum overflows.
      std::array<T, mean_block> some{};
      for (Index j = 0; j < block.cols; ++j) {
        for (Index i = 0; i < block.rows; ++i) some[by_rows ? i : j] += block(i, j) * (1.0 / mean_block);
      }
      const Range lines = by_rows ? r : c;
      const std::scoped_lock lock(mutex);
      for (Index line = lines.begin; line < lines.end; ++line) {
        sums[parts * line] += real(some[line - lines.begin]);
        if constexpr (is_complex<T>) sums[parts * line + 1] += imag(some[line - lines.begin]);
      }
    });
  }
  failure.rethrow();
}

}  // namespace

LineMeans::LineMeans(Communicator& workers, const Source& matrix, bool by_rows)
    : matrix_(matrix),
      by_rows_(by_rows),
      length_(by_rows ? matrix.info().cols : matrix.info().rows),
      info_{.name = "the means of " + matrix.info().name,
            .rows = by_rows ? matrix.info().rows : matrix.info().cols,
            .cols = 1,
            .type = make_scalar_type(is_complex_type(matrix.info().type), false)} {
  if (length_ <= mean_block && info_.rows > few_lines) return;
  const bool complex = is_complex_type(info_.type);
  std::vector<long double> sums(info_.rows * (complex ? 2 : 1));
  (complex ? sum_blocks<Complex128> : sum_blocks<double>)(workers, matrix, by_rows, sums);
  kept_.reserve(sums.size());
  for (const long double sum : sums) {
    kept_.push_back(static_cast<double>(sum * mean_block / static_cast<long double>(length_)));
  }
  workers.sum(kept_.data(), std::ssize(kept_));
}

void LineMeans::read(Index row, Index /*col*/, AnyView block) const {
  if (block.empty()) return;
  if (kept_.empty()) return is_complex_type(info_.type) ? find<Complex128>(row, block) : find<double>(row, block);
  const AnyConstView all{reinterpret_cast<const std::byte*>(kept_.data()), info_.rows, 1, info_.rows, info_.type};
  convert(all.row_range({row, row + block.rows}), block);
}

/// Each line is summed in one order, so that its mean has the same bits whichever block asks for it.
template <Scalar T>
void LineMeans::find(Index first, AnyView means) const {
  GeneralReader reader(matrix_, false);
  for (const Range lines : split({0, means.rows}, mean_block * mean_block / length_)) {
    const Index count = lines.size();
    const View<T> block = by_rows_ ? thread_buffer<T>(2, count, length_) : thread_buffer<T>(2, length_, count);
    reader.read(by_rows_ ? first + lines.begin : 0, by_rows_ ? 0 : first + lines.begin, block);
    Matrix<T> sums(count, 1);
    for (Index j = 0; j < block.cols; ++j) {
      for (Index i = 0; i < block.rows; ++i) sums(by_rows_ ? i : j, 0) += block(i, j) * (1.0 / mean_block);
    }
    for (Index line = 0; line < count; ++line)
      sums(line, 0) = sums(line, 0) / (static_cast<double>(length_) / mean_block);
    convert(sums.view(), means.row_range(lines));
  }
}

void CenteredSource::read(Index row, Index col, AnyView block) const {
  const bool by_rows = means_.by_rows();
  const auto subtract = [&]<Scalar T>(Matrix<T> mean) {
    means_.read(by_rows ? row : col, 0, mean.view());
    const View<T> wide = thread_buffer<T>(2, block.rows, block.cols);
    matrix_.read(row, col, wide);
    for (Index j = 0; j < block.cols; ++j) {
      for (Index i = 0; i < block.rows; ++i) wide(i, j) -= mean(by_rows ? i : j, 0);
    }
    convert(wide, block);
  };
  const Index lines = by_rows ? block.rows : block.cols;
  if (is_complex_type(info().type)) return subtract(Matrix<Complex128>(lines, 1));
  subtract(Matrix<double>(lines, 1));
}

}  // namespace eigenstream
