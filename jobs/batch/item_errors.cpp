#include "jobs/batch/item_errors.hpp"

#include "ooc/core/transpose.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/io/entries.hpp"

namespace eigenstream {
namespace {

template <Scalar T>
class ItemMeasurer {
 public:
  ItemMeasurer(const ItemKind& kind, std::span<const AnyConstView> operands)
      : kind_(kind), operands_(operands), a_(unpack(0, kind.rows, kind.cols)) {
    if (kind.overlap) take_overlap();
    // Each triangle is scaled before the two are averaged, and one that is not used may hold anything.
    if (kind.problem == batch::Problem::eig && kind.triangle != Part::whole) make_hermitian(a_);
    exponent_ = normalize(a_.view());
    if (kind.problem == batch::Problem::eig && kind.triangle == Part::whole) make_hermitian(a_);
  }

  ItemErrors measure() {
    if (!std::all_of(a_.data(), a_.data() + kind_.rows * kind_.cols, is_finite<T>)) return {HUGE_VAL};
    if (kind_.problem == batch::Problem::solve || kind_.problem == batch::Problem::inverse) return {backward_error()};
    if (!take_values()) return {HUGE_VAL};
    if (kind_.overlap) return pencil_errors();
    if (!kind_.vectors) return {error_in_values()};
    const Matrix<T> u = unpack(1, kind_.rows, values_.rows());
    if (kind_.problem == batch::Problem::eig) return {residual(Op::plain, u, u), loss_of_orthogonality(u)};
    const Matrix<T> v = adjoint(unpack(2, values_.rows(), kind_.cols));
    return {std::max(residual(Op::plain, v, u), residual(Op::adjoint, u, v)),
            std::max(loss_of_orthogonality(u), loss_of_orthogonality(v))};
  }

 private:
  Matrix<T> unpack(std::size_t operand, Index rows, Index cols) const {
    Matrix<T> matrix(rows, cols);
    copy_transposed(View<const T>{operands_[operand].template as<T>().data, cols, rows, cols}, matrix.view());
    return matrix;
  }

  static Matrix<T> adjoint(const Matrix<T>& a) {
    Matrix<T> result(a.cols(), a.rows());
    copy_adjoint(a.view(), result.view());
    return result;
  }

  /// In two steps, since 2^exponent itself may be out of range. The matrix has no gaps.
  static void scale(View<T> a, int exponent) {
    const double first = std::ldexp(1.0, exponent / 2);
    const double second = std::ldexp(1.0, exponent - exponent / 2);
    for (T& entry : std::span(a.data, a.rows * a.cols)) entry = entry * first * second;
  }

  /// Infinite if an entry is NaN.
  static double largest(View<T> a) {
    double found = 0;
    for (const T entry : std::span(a.data, a.rows * a.cols)) {
      found = is_finite(entry) ? std::max(found, entry_size(entry)) : HUGE_VAL;
    }
    return found;
  }

  /// Brings the largest entry near 1 by a power of two, whose exponent it returns.
  static int normalize(View<T> a) {
    using Limits = std::numeric_limits<double>;
    const int exponent = -std::ilogb(std::clamp(largest(a), Limits::min(), Limits::max()));
    scale(a, exponent);
    return exponent;
  }

  void make_hermitian(Matrix<T>& a) const {
    for (Index j = 0; j < kind_.cols; ++j) {
      a(j, j) = T{real(a(j, j))};
      for (Index i = j + 1; i < kind_.rows; ++i) {
        if (kind_.triangle == Part::upper) a(i, j) = conj(a(j, i));
        if (kind_.triangle == Part::whole) a(i, j) = (a(i, j) + conj(a(j, i))) * 0.5;
        a(j, i) = conj(a(i, j));
      }
    }
  }

  /// Scales both matrices by the powers of two that bring B's diagonal near 1.
  void take_overlap() {
    const Index n = kind_.rows;
    b_ = unpack(1, n, n);
    for (Index j = 0; j < n; ++j) {
      const double entry = real(b_(j, j));
      weights_.push_back(std::isnormal(entry) ? std::exp2(std::floor(-0.5 * std::ilogb(entry))) : 1);
    }
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i) {
        a_(i, j) = a_(i, j) * weights_[i] * weights_[j];
        b_(i, j) = b_(i, j) * weights_[i] * weights_[j];
      }
    }
    make_hermitian(b_);
  }

  static Matrix<double> eigenvalues(Matrix<T> a) {
    Matrix<double> values(a.rows(), 1);
    std::vector<std::byte> work(cpu::dense_workspace_bytes(a.rows(), scalar_type<T>, false));
    cpu::solve_dense({a.view(), values.view(), false}, work);
    return values;
  }

  /// As docs/accuracy.md has them with an overlap matrix.
  ItemErrors pencil_errors() {
    const Index n = kind_.rows;
    Matrix<T> factor = b_;
    if (!std::isfinite(largest(b_.view())) || cpu::factor_cholesky(factor.view())) return {HUGE_VAL};
    const Matrix<double> of_b = eigenvalues(b_);
    const double norm_of_b = of_b(n - 1, 0);
    ItemErrors errors{.condition = norm_of_b / std::fabs(of_b(0, 0))};
    if (!kind_.vectors) {
      cpu::solve_triangular(true, Op::plain, factor.view(), a_.view());
      cpu::solve_triangular(false, Op::adjoint, factor.view(), a_.view());
      errors.residual = error_in_values();
      return errors;
    }
    const Matrix<double> of_a = eigenvalues(a_);
    const double norm_of_a = std::max(-of_a(0, 0), of_a(n - 1, 0));
    Matrix<T> z = unpack(2, n, n);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i) z(i, j) = z(i, j) / weights_[i];
    }
    Matrix<T> az(n, n);
    Matrix<T> bz(n, n);
    cpu::multiply({.a = a_.view(), .b = z.view(), .c = az.view()});
    cpu::multiply({.a = b_.view(), .b = z.view(), .c = bz.view()});
    for (Index j = 0; j < n; ++j) {
      const double value = real(values_(j, 0));
      double squares = 0;
      double length = 0;
      for (Index i = 0; i < n; ++i) {
        squares += abs2(az(i, j) - bz(i, j) * value);
        length += abs2(z(i, j));
      }
      const double reference = (norm_of_a + std::fabs(value) * norm_of_b) * std::sqrt(length);
      errors.residual = std::max(errors.residual, relative_error(std::sqrt(squares), 0, reference));
    }
    errors.orthogonality = loss_of_orthogonality(z, bz);
    return errors;
  }

  /// Returns whether they are in their order.
  bool take_values() {
    values_ = unpack(operands_.size() - 2, std::min(kind_.rows, kind_.cols), 1);
    scale(values_.view(), exponent_);
    const std::span all(values_.data(), values_.rows());
    if (kind_.problem == batch::Problem::eig) return std::ranges::is_sorted(all, std::less{}, real<T>);
    return std::ranges::is_sorted(all, std::greater{}, real<T>) && real(all.back()) >= 0;
  }

  double relative_to_norm(double error) {
    return relative_error(error, std::ldexp(smallest_step(kind_.type), exponent_), largest(values_.view()));
  }

  double error_in_values() {
    Matrix<double> exact(values_.rows(), 1);
    if (kind_.problem == batch::Problem::eig) {
      exact = eigenvalues(std::move(a_));
    } else {
      if (kind_.rows < kind_.cols) a_ = adjoint(a_);
      const cpu::DenseSvd problem{a_.view(), exact.view()};
      std::vector<std::byte> work(cpu::svd_workspace_bytes(problem));
      cpu::solve_svd(problem, work);
    }
    Matrix<T> errors = values_;
    for (Index k = 0; k < exact.rows(); ++k) errors(k, 0) -= T{exact(k, 0)};
    return relative_to_norm(largest(errors.view()));
  }

  /// max‖op(A)·from − σ·to‖₂ / ‖A‖₂ over the columns.
  double residual(Op op, const Matrix<T>& from, const Matrix<T>& to) {
    Matrix<T> image(to.rows(), to.cols());
    cpu::multiply({.op_a = op, .a = a_.view(), .b = from.view(), .c = image.view()});
    double worst = 0;
    for (Index j = 0; j < to.cols(); ++j) {
      double squares = 0;
      for (Index i = 0; i < to.rows(); ++i) squares += abs2(image(i, j) - to(i, j) * real(values_(j, 0)));
      worst = std::max(worst, relative_to_norm(std::sqrt(squares)));
    }
    return worst;
  }

  static double loss_of_orthogonality(const Matrix<T>& q) { return loss_of_orthogonality(q, q); }

  static double loss_of_orthogonality(const Matrix<T>& q, const Matrix<T>& image) {
    Matrix<T> gram(q.cols(), q.cols());
    cpu::multiply({.op_a = Op::adjoint, .a = q.view(), .b = image.view(), .c = gram.view()});
    for (Index k = 0; k < q.cols(); ++k) gram(k, k) -= T{1};
    return largest(gram.view());
  }

  /// max ‖A·x − b‖ / (‖A‖·‖x‖ + ‖b‖) over the columns, in the maximum norm.
  double backward_error() {
    const Index n = kind_.rows;
    const bool inverse = kind_.problem == batch::Problem::inverse;
    Matrix<T> x = unpack(operands_.size() - 2, n, kind_.sides);
    Matrix<T> b = inverse ? Matrix<T>(n, n) : unpack(1, n, kind_.sides);
    double norm = 0;
    for (Index i = 0; i < n; ++i) {
      if (inverse) b(i, i) = T{1};
      double row = 0;
      for (Index j = 0; j < n; ++j) row += std::sqrt(abs2(a_(i, j)));
      norm = std::max(norm, row);
    }
    const auto column = [](Matrix<T>& matrix, Index j) { return matrix.view().col_range({j, j + 1}); };
    std::vector<std::pair<double, double>> allowances_and_references;
    for (Index j = 0; j < kind_.sides; ++j) {
      const int exponent = normalize(column(x, j));
      scale(column(b, j), exponent_ + exponent);
      allowances_and_references.emplace_back(norm * std::ldexp(smallest_step(kind_.type), exponent),
                                             norm * largest(column(x, j)) + largest(column(b, j)));
    }
    cpu::multiply({.a = a_.view(), .b = x.view(), .beta = -1, .c = b.view()});
    double worst = 0;
    for (Index j = 0; j < kind_.sides; ++j) {
      const auto [allowance, reference] = allowances_and_references[j];
      worst = std::max(worst, relative_error(largest(column(b, j)), allowance, reference));
    }
    return worst;
  }

  const ItemKind& kind_;
  std::span<const AnyConstView> operands_;
  Matrix<T> a_;
  int exponent_ = 0;  ///< of the power of two by which a_ and values_ are scaled
  Matrix<T> values_;
  Matrix<T> b_;
  std::vector<double> weights_;
};

}  // namespace

Index ItemKind::work_bytes() const {
  const ScalarType wide = make_scalar_type(is_complex_type(type), false);
  const Index k = std::min(rows, cols);
  const AnyView tall(nullptr, std::max(rows, cols), k, std::max(rows, cols), wide);
  const Index lapack = std::max(cpu::svd_workspace_bytes({tall}), cpu::dense_workspace_bytes(k, wide, false));
  const Index beside = sides > 0 ? 2 * rows * sides : (vectors ? 2 * tall.rows + k : tall.rows) * k;
  return (rows * cols * (overlap ? 4 : 1) + beside) * size_of(wide) + (vectors && !overlap ? 0 : lapack);
}

ItemErrors ItemKind::measure(std::span<const AnyConstView> operands) const {
  if (is_complex_type(type)) return ItemMeasurer<Complex128>(*this, operands).measure();
  return ItemMeasurer<double>(*this, operands).measure();
}

}  // namespace eigenstream
