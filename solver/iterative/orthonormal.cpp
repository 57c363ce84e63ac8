// Gram–Schmidt against the basis and a shifted Cholesky QR within the block, from one sum over the workers for both.
// A round that begins with a nearly orthonormal block ends with one that is so to rounding, and is the last.
#include "solver/iterative/orthonormal.hpp"

#include "ooc/core/error.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/io/source.hpp"
#include "ooc/tiles/collectives.hpp"
#include "solver/iterative/thin.hpp"

namespace eigenstream {
namespace {

/// A block of full rank takes two or three. Each gains a factor of about 1/√ε in the condition number.
constexpr int usual_rounds = 3;
constexpr int most_rounds = 12;

/// Of a row of the scaled Gram matrix from the identity's. Below it the condition number is under √3.
constexpr double harmless_deviation = 0.5;

double deviation_from_identity(const Matrix<Complex128>& gram) {
  double worst = 0;
  for (Index j = 0; j < gram.cols(); ++j) {
    double sum = 0;
    for (Index i = 0; i < gram.rows(); ++i) sum += std::sqrt(abs2(gram(i, j) - Complex128{i == j ? 1.0 : 0.0}));
    if (!std::isfinite(sum)) {
      throw Error(ExitCode::check, "the iteration met numbers that are not finite",
                  "suspect the device or a library, and try another --method or --device");
    }
    worst = std::max(worst, sum);
  }
  return worst;
}

/// With the first of `shift`, 16·shift, ... on its diagonal that makes it definite.
Matrix<Complex128> shifted_cholesky(const Matrix<Complex128>& gram, double shift) {
  for (;; shift *= 16) {
    Matrix<Complex128> factor = gram;
    for (Index j = 0; j < gram.cols(); ++j) factor(j, j) = factor(j, j).re + shift;
    if (!cpu::factor_cholesky(factor.view())) return factor;
  }
}

/// Returns whether the block is finished.
bool take_round(Context& context, const Extension& extension) {
  Queue& queue = context.compute();
  const Range fresh = extension.fresh;
  const Index width = fresh.size();
  const AnyView block = extension.basis.col_range(fresh);
  const AnyView products = extension.coefficients.corner(fresh.end, width);
  const AnyView along_old = products.row_range({0, fresh.begin});
  const AnyView own = products.row_range(fresh);
  inner_products(context, extension.basis.col_range({0, fresh.end}), block, products, extension.sums);
  const Matrix<Complex128> before = fetch(context, own);
  gemm(queue, Op::adjoint, Op::plain, -1, along_old, along_old, 1, own);
  Matrix<Complex128> gram = fetch(context, own);
  combine_columns(queue, -1, extension.basis.col_range({0, fresh.begin}), along_old, 1, block);

  std::vector<double> lengths(width);
  for (Index j = 0; j < width; ++j) lengths[j] = before(j, j).re > 0 ? std::sqrt(before(j, j).re) : 1;
  for (Index j = 0; j < width; ++j) {
    for (Index i = 0; i < width; ++i) gram(i, j) = gram(i, j) / lengths[i] / lengths[j];
  }
  // An ill-conditioned factor must have the same bits for all rows.
  const auto agree = [&](Matrix<Complex128>& matrix) {
    context.workers().broadcast(std::as_writable_bytes(std::span(matrix.data(), width * width)), 0);
  };
  agree(gram);
  const bool last = deviation_from_identity(gram) <= harmless_deviation;
  Matrix<Complex128> factor = shifted_cholesky(gram, last ? 0 : 8 * epsilon_of(block.type));
  if (!last) agree(factor);
  for (Index j = 0; j < width; ++j) {
    for (Index i = 0; i < width; ++i) factor(i, j) = factor(i, j) * lengths[i];
  }
  AnyMatrix rounded(width, width, block.type);
  convert(factor.view(), rounded.view());
  context.put(rounded.view(), own);
  divide_columns(queue, own, block);
  return last;
}

}  // namespace

void inner_products(Context& context, AnyConstView x, AnyConstView y, AnyView products, std::span<std::byte> sums) {
  multiply_across(context.compute(), x, y, products, sums);
  sum_over_workers(context, products);
}

std::vector<double> column_lengths(Context& context, AnyConstView x, AnyView spare, std::span<std::byte> sums) {
  const AnyView products = spare.corner(x.cols, x.cols);
  inner_products(context, x, x, products, sums);
  const Matrix<Complex128> gram = fetch(context, products);
  std::vector<double> lengths(x.cols);
  for (Index j = 0; j < x.cols; ++j) lengths[j] = std::sqrt(gram(j, j).re);
  return lengths;
}

void reverse_columns(AnyView matrix) {
  const Index bytes = matrix.rows * size_of(matrix.type);
  for (Index j = 0; j < matrix.cols / 2; ++j) {
    std::byte* column = matrix.col_range({j, j + 1}).data;
    std::swap_ranges(column, column + bytes, matrix.col_range({matrix.cols - 1 - j, matrix.cols - j}).data);
  }
}

void condition_block(Context& context, AnyView block, AnyView spare, std::span<std::byte> sums) {
  take_round(context, {.basis = block, .fresh = {0, block.cols}, .coefficients = spare, .sums = sums});
}

void extend_basis(Context& context, const Extension& extension) {
  for (int round = 1; !take_round(context, extension) && round < most_rounds; ++round) {
    if (round >= usual_rounds) extension.add_noise(epsilon_of(extension.basis.type));
  }
}

}  // namespace eigenstream
