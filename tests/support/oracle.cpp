#include "tests/support/oracle.hpp"

#include "ooc/device/cpu/lapack.hpp"
#include "ooc/io/random.hpp"

namespace eigenstream::testing {
namespace {

ScalarType wide(const Dense& a) { return make_scalar_type(is_complex_type(a.type()), false); }

void mirror_lower(Dense& a) {
  for (Index j = 0; j < a.cols(); ++j) {
    a.set(j, j, real(a.get(j, j)));
    for (Index i = j + 1; i < a.rows(); ++i) a.set(j, i, conj(a.get(i, j)));
  }
}

Dense random_unitary(Index n, ScalarType type, std::uint64_t seed) {
  Dense v = gaussian(n, n, type, seed);
  Dense t(n, n, type);
  cpu::factor_qr(v.view(), t.view());
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i <= j; ++i) v.set(i, j, i == j ? 1 : 0);
    for (Index i = j + 1; i < n; ++i) t.set(i, j, 0);
  }
  Dense q = product(Op::plain, product(Op::plain, v, Op::plain, t), Op::adjoint, v);
  for (Index i = 0; i < n; ++i) q.set(i, i, q.get(i, i) - Complex128{1});
  return q;
}

double worse(double so_far, double error) {
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : std::max(so_far, error);
}

}  // namespace

Dense::Dense(Index rows, Index cols, ScalarType type)
    : rows_(rows), cols_(cols), type_(type), bytes_(rows * cols * size_of(type)) {}

Dense::Dense(const Source& source, ScalarType type) : Dense(source.info().rows, source.info().cols, type) {
  source.read(0, 0, view());
}

Complex128 Dense::get(Index i, Index j) const {
  return dispatch(type_, [&]<Scalar T>() { return scalar_cast<Complex128>(view().as<T>()(i, j)); });
}

void Dense::set(Index i, Index j, Complex128 value) {
  dispatch(type_, [&]<Scalar T>() { view().as<T>()(i, j) = scalar_cast<T>(value); });
}

Dense Dense::as(ScalarType type) const { return {MemorySource(view()), type}; }

Dense Dense::times(double factor) const {
  Dense result = *this;
  for (Index j = 0; j < cols_; ++j) {
    for (Index i = 0; i < rows_; ++i) result.set(i, j, get(i, j) * factor);
  }
  return result;
}

Dense random_hermitian(Index n, ScalarType type, std::uint64_t seed) {
  Dense a = gaussian(n, n, type, seed);
  mirror_lower(a);
  return a;
}

Dense diagonal(std::span<const double> values, ScalarType type) {
  Dense a(std::ssize(values), std::ssize(values), type);
  for (Index i = 0; i < a.rows(); ++i) a.set(i, i, values[i]);
  return a;
}

Dense gaussian(Index rows, Index cols, ScalarType type, std::uint64_t seed) {
  Dense a(rows, cols, type);
  fill_gaussian(a.view(), 0, 0, seed);
  return a;
}

Dense product(Op op_a, const Dense& a, Op op_b, const Dense& b) {
  const ScalarType type = make_scalar_type(is_complex_type(a.type()) || is_complex_type(b.type()), false);
  const Dense left = a.as(type);
  const Dense right = b.as(type);
  Dense c(op_a == Op::plain ? a.rows() : a.cols(), op_b == Op::plain ? b.cols() : b.rows(), type);
  if (!c.view().empty())
    cpu::multiply({.op_a = op_a, .op_b = op_b, .a = left.view(), .b = right.view(), .c = c.view()});
  return c;
}

Dense transposed(const Dense& a, bool conjugated) {
  Dense result(a.cols(), a.rows(), a.type());
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) result.set(j, i, conjugated ? conj(a.get(i, j)) : a.get(i, j));
  }
  return result;
}

Dense rotated(const Dense& a, std::uint64_t seed) {
  const Dense q = random_unitary(a.rows(), wide(a), seed);
  Dense result = product(Op::plain, product(Op::plain, q, Op::plain, a), Op::adjoint, q);
  mirror_lower(result);
  return result.as(a.type());
}

Dense mixed(const Dense& a, std::uint64_t seed) {
  const Dense left = product(Op::plain, random_unitary(a.rows(), wide(a), seed), Op::plain, a);
  return product(Op::plain, left, Op::adjoint, random_unitary(a.cols(), wide(a), seed + 1)).as(a.type());
}

std::vector<double> reference_singular_values(const Dense& a) {
  const Dense tall = a.rows() < a.cols() ? transposed(a, true) : a;
  const Index n = tall.cols();
  Dense padded(tall.rows(), n + 1, wide(a));
  std::vector<double> values(n);
  const cpu::DenseSvd problem{padded.view().col_range({0, n}), View<double>{values.data(), n, 1, n}};
  convert(tall.view(), problem.matrix);
  std::vector<std::byte> workspace(cpu::svd_workspace_bytes(problem));
  cpu::solve_svd(problem, workspace);
  return values;
}

std::vector<double> reference_values(const Dense& a) {
  Dense copy = a.as(wide(a));
  std::vector<double> values(a.rows());
  std::vector<std::byte> workspace(cpu::dense_workspace_bytes(a.rows(), copy.type(), false));
  cpu::solve_dense({copy.view(), View<double>{values.data(), a.rows(), 1, a.rows()}, false}, workspace);
  return values;
}

std::vector<double> column_errors(const Dense& x, const Dense& y, std::span<const double> values) {
  const Dense wide_x = x.as(ScalarType::complex128);
  const Dense wide_y = y.as(ScalarType::complex128);
  const auto first = wide_x.view().as<Complex128>();
  const auto second = wide_y.view().as<Complex128>();
  std::vector<double> errors(x.cols());
  for (Index j = 0; j < x.cols(); ++j) {
    long double squares = 0;
    for (Index i = 0; i < x.rows(); ++i) {
      const Complex128 entry = first(i, j) - second(i, j) * values[j];
      squares += static_cast<long double>(entry.re) * entry.re + static_cast<long double>(entry.im) * entry.im;
    }
    errors[j] = worse(0, static_cast<double>(std::sqrt(squares)));
  }
  return errors;
}

double distance_from_identity(const Dense& gram) {
  double worst = 0;
  for (Index j = 0; j < gram.cols(); ++j) {
    for (Index i = 0; i <= j; ++i) worst = worse(worst, std::sqrt(abs2(gram.get(i, j) - Complex128(i == j ? 1 : 0))));
  }
  return worst;
}

double largest_residual(const Dense& a, std::span<const double> values, const Dense& vectors) {
  const auto errors = column_errors(product(Op::plain, a, Op::plain, vectors), vectors, values);
  return errors.empty() ? 0 : std::ranges::max(errors);
}

double loss_of_orthogonality(const Dense& vectors) {
  return distance_from_identity(product(Op::adjoint, vectors, Op::plain, vectors));
}

}  // namespace eigenstream::testing
