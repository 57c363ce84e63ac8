#include "solver/modes/true_pairs.hpp"

#include <numeric>

#include "ooc/device/cpu/lapack.hpp"
#include "solver/check/check.hpp"
#include "solver/methods/spectrum.hpp"

namespace eigenstream {
namespace {

/// Leaves B·Z in `weighted`.
AnyMatrix weighted_gram(const HostMatrix& b, AnyConstView z, AnyView weighted) {
  AnyMatrix gram(z.cols, z.cols, z.type);
  b.multiply(1, z, weighted);
  cpu::multiply({.op_a = Op::adjoint, .a = z, .b = weighted, .c = gram.view()});
  return gram;
}

/// Makes the largest entry of each column real and positive, and puts the columns in this order.
template <Scalar T>
void arrange_columns(View<const T> from, std::span<const Index> order, View<T> to) {
#pragma omp parallel for schedule(static) if (to.rows > (1 << 14))
  for (Index j = 0; j < to.cols; ++j) {
    const std::span column(&from(0, order[j]), from.rows);
    const Index leader =
        std::ranges::max_element(column, {}, [](T entry) { return magnitude(entry); }) - column.begin();
    const T phase = conj(column[leader]) / magnitude(column[leader]);
    for (Index i = 0; i < to.rows; ++i) to(i, j) = column[i] * phase;
    to(leader, j) = T{real(to(leader, j))};
  }
}

/// ‖D·(A·z − λ·B·z)‖ / ‖D⁻¹·z‖.
template <Scalar T>
double scaled_residual(const T* z, const T* image, const T* weighted, double value, std::span<const double> scaling) {
  const auto square = [](T x) {
    return static_cast<long double>(real(x)) * real(x) + static_cast<long double>(imag(x)) * imag(x);
  };
  long double residual = 0;
  long double length = 0;
  for (Index i = 0; i < std::ssize(scaling); ++i) {
    residual += square((image[i] - weighted[i] * value) * scaling[i]);
    length += square(z[i] / scaling[i]);
  }
  return static_cast<double>(std::sqrt(residual / length));
}

void judge_pairs(const PairSource& source, AnyConstView z, AnyView image, TruePairs& pairs) {
  const bool pencil = source.diagonals != nullptr;
  const auto scaling = pencil ? source.diagonals->scaling(source.shift) : std::vector(z.rows, 1.0);
  Pass& pass = pairs.pass;
  pass = {.end = z.cols, .shift = pencil ? source.shift : 0, .scaled = pencil ? 1 : 0};
  pass.matrix_norm = longest_row(source.a, pass.shift, source.b, scaling);
  pass.overlap_norm = pencil ? longest_row(source.b, 0, source.b, scaling) : 0;
  if (!pencil) pass.matrix_norm = std::max({pass.matrix_norm, -pairs.values.front(), pairs.values.back()});

  AnyMatrix weighted(z.rows, z.cols, z.type);
  Matrix<Complex128> gram(z.cols, z.cols);
  convert(weighted_gram(source.b, z, weighted.view()).view(), gram.view());
  note_gram(pairs.orthogonality, gram);
  source.a.multiply(1, z, image);
  pairs.residuals.resize(z.cols);
  dispatch_wide(z.type, [&]<Scalar T>() {
#pragma omp parallel for schedule(static) if (z.rows > (1 << 14))
    for (Index j = 0; j < z.cols; ++j) {
      const double value = pairs.values[j];
      const double residual =
          scaled_residual(&z.as<T>()(0, j), &image.as<T>()(0, j), &weighted.view().as<T>()(0, j), value, scaling);
      pairs.residuals[j] =
          residual == 0 ? 0 : residual / (pass.matrix_norm + std::fabs(value + pass.shift) * pass.overlap_norm);
    }
    // The first vector shows how small the factored matrix can make one.
    double squares = 0;
    for (Index i = 0; i < z.rows; ++i) squares += abs2(z.as<T>()(i, 0) / scaling[i]);
    const double condition =
        pass.shift > 0 ? pass.matrix_norm * squares / (pairs.values.front() + pass.shift) : pass.overlap_norm * squares;
    if (pencil && std::isfinite(condition)) pass.condition = std::max(1.0, condition);
  });
}

}  // namespace

TruePairs true_pairs(const PairSource& source, AnyView z) {
  AnyMatrix spare(z.rows, z.cols, z.type);
  AnyMatrix gram = weighted_gram(source.b, z, spare.view());
  // Vectors that are not independent in B fail the check of their orthogonality.
  if (!cpu::factor_cholesky(gram.view())) cpu::solve_triangular(false, Op::adjoint, gram.view(), z);

  const auto of_a = quadratic_forms(source.a, z, spare.view());
  const auto of_b = quadratic_forms(source.b, z, spare.view());
  const auto quotient = [&](Index j) { return static_cast<double>(of_a[j].value / of_b[j].value); };
  std::vector<Index> order(z.cols);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index i, Index j) { return quotient(i) < quotient(j); });
  TruePairs pairs{.vectors = AnyMatrix(z.rows, z.cols, source.type)};
  for (const Index j : order) {
    pairs.values.push_back(rounded_to(source.type, quotient(j)));
    pairs.rounding.push_back(epsilon_of(z.type) * of_a[j].size / static_cast<double>(of_b[j].value));
  }
  dispatch_wide(z.type, [&]<Scalar T>() { arrange_columns<T>(z.as<T>(), order, spare.view().as<T>()); });

  // What is judged is what is written.
  convert(spare.view(), pairs.vectors.view());
  convert(pairs.vectors.view(), z);
  judge_pairs(source, z, spare.view(), pairs);
  return pairs;
}

}  // namespace eigenstream
