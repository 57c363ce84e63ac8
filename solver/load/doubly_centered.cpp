#include "solver/load/doubly_centered.hpp"

#include "ooc/device/device.hpp"
#include "solver/load/hermitian_reader.hpp"

namespace eigenstream {
namespace {

constexpr Index averaged_side = 256;

/// Adds what the block column `cols` and its mirror image give to the rows' means.
template <Scalar T>
void add_to_means(HermitianReader& reader, Range cols, std::span<Complex128> means) {
  const Index n = std::ssize(means);
  const auto blocks = split({cols.begin, n}, averaged_side);
  Matrix<T> mirrored(cols.size(), std::ssize(blocks));
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (blocks.size() > 1)
  for (Index k = 0; k < std::ssize(blocks); ++k) {
    failure.guard([&] {
      Matrix<T> block(blocks[k].size(), cols.size());
      reader.read(blocks[k].begin, cols.begin, block.view());
      std::vector<T> sums(block.rows(), T{0});
      for (Index j = 0; j < block.cols(); ++j) {
        T sum{0};
        for (Index i = 0; i < block.rows(); ++i) {
          const T entry = block(i, j) * (1 / static_cast<double>(n));
          sums[i] += entry;
          sum += conj(entry);
        }
        mirrored(j, k) = sum;
      }
      for (Index i = 0; i < block.rows(); ++i) means[blocks[k].begin + i] += scalar_cast<Complex128>(sums[i]);
    });
  }
  failure.rethrow();
  for (Index k = 1; k < mirrored.cols(); ++k) {
    for (Index j = 0; j < cols.size(); ++j) means[cols.begin + j] += scalar_cast<Complex128>(mirrored(j, k));
  }
}

}  // namespace

DoublyCentered::DoublyCentered(Communicator& workers, const Source& matrix, Triangle triangle, ScalarType working_type)
    : matrix_(matrix), info_(matrix.info()), means_(info_.rows, Complex128{0}) {
  HermitianReader reader(matrix, triangle, working_type);
  const auto columns = split({0, info_.rows}, averaged_side);
  for (Index k = workers.rank(); k < std::ssize(columns); k += workers.size())
    (is_complex_type(info_.type) ? add_to_means<Complex128> : add_to_means<double>)(reader, columns[k], means_);
  reader.finish(workers);
  workers.sum(means_.data(), info_.rows);

  long double total = 0;
  for (const Complex128 mean : means_) total += mean.re;
  for (Complex128& mean : means_) mean.re -= static_cast<double>(total / info_.rows / 2);
  // The triangles have been compared, beside entries that may be far larger than what is left of them.
  info_.hermitian = true;
  info_.sparse = false;
}

void DoublyCentered::subtract(bool adjoint, Index row, Index col, AnyView block) const {
  dispatch(block.type, [&]<Scalar T>() {
    Matrix<Wide<T>> wide(block.rows, block.cols);
    adjoint ? matrix_.read_adjoint(row, col, wide.view()) : matrix_.read(row, col, wide.view());
    for (Index j = 0; j < block.cols; ++j) {
      for (Index i = 0; i < block.rows; ++i)
        block.as<T>()(i, j) =
            scalar_cast<T>(wide(i, j) - scalar_cast<Wide<T>>(means_[row + i] + conj(means_[col + j])));
    }
  });
}

}  // namespace eigenstream
