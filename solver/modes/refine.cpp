#include "solver/modes/refine.hpp"

#include "ooc/device/cpu/lapack.hpp"
#include "solver/iterative/orthonormal.hpp"

namespace eigenstream {
namespace {

/// Of a value. If the rounding of A's entries cannot move it by more, neither can the factor's.
constexpr double harmless_rounding = 1e-8;

/// A round must lower some value by this share of itself, and by more than the projected problem resolves, which is
/// this share of the shift's distance.
constexpr double least_descent = 1e-11;
constexpr double descent_noise = 4 * std::numeric_limits<double>::epsilon();
constexpr int most_descents = 40;

/// Of a correction's square. Less of it outside the other vectors is left for a later round.
constexpr double least_novelty = 1e-6;

constexpr Index refined_at_once = 8;

AnyMatrix host_product(Op op, AnyConstView a, AnyConstView b) {
  AnyMatrix c(op == Op::plain ? a.rows : a.cols, b.cols, a.type);
  if (!c.empty()) cpu::multiply({.op_a = op, .a = a, .b = b, .c = c.view()});
  return c;
}

/// Yᴴ·H·Y.
AnyMatrix congruent(const AnyMatrix& h, AnyConstView y) {
  return host_product(Op::adjoint, y, host_product(Op::plain, h.view(), y).view());
}

/// Replaces the matrix with its eigenvectors, and returns the values in ascending order.
std::vector<double> solve_on_host(AnyView matrix) {
  std::vector<double> values(matrix.rows);
  std::vector<std::byte> work(cpu::dense_workspace_bytes(matrix.rows, matrix.type, true));
  cpu::solve_dense({matrix, View<double>{values.data(), matrix.rows, 1, matrix.rows}}, work);
  return values;
}

/// The vectors Z and their corrections W, as S = [Z W], with the projections of ±A, of u·B and of G = ±A + σ·B on them.
template <Scalar T>
class ModeDescent {
 public:
  ModeDescent(InvertedPencil& pencil, AnyView vectors)
      : pencil_(pencil),
        shift_(pencil.shift()),
        z_(vectors),
        s_(vectors.rows, 2 * vectors.cols, vectors.type),
        of_a_(2 * vectors.cols, 2 * vectors.cols, vectors.type),
        of_b_(of_a_),
        of_g_(of_a_) {}

  /// Returns whether it lowered one of the first `count` values.
  bool take_round(Index count) {
    const Index own = z_.cols;
    convert(z_, s_.view().col_range({0, own}));
    project({0, own});
    pencil_.solve(s_.view().col_range({own, 2 * own}));
    project({own, 2 * own});
    const AnyMatrix basis = orthonormal_combinations();
    if (basis.empty()) return false;
    AnyMatrix rotation = congruent(of_b_, basis.view());
    solve_on_host(rotation.view());
    reverse_columns(rotation.view());
    const AnyMatrix best = host_product(Op::plain, basis.view(), rotation.view().col_range({0, own}));

    const auto before = quotients(of_a_, of_b_, count);
    const auto after = quotients(congruent(of_a_, best.view()), congruent(of_b_, best.view()), count);
    const double noise = descent_noise * shift_.unit;
    const auto same = [&](double old, double now) { return !(old - now > least_descent * std::fabs(now) + noise); };
    if (std::ranges::equal(before, after, same)) return false;
    cpu::multiply({.a = s_.view(), .b = best.view(), .c = z_});
    return true;
  }

 private:
  static View<T> entries(AnyMatrix& matrix) { return matrix.view().as<T>(); }

  std::vector<double> quotients(const AnyMatrix& a, const AnyMatrix& b, Index count) const {
    std::vector<double> values(count);
    for (Index j = 0; j < count; ++j)
      values[j] = shift_.unit * real(a.view().as<T>()(j, j)) / real(b.view().as<T>()(j, j));
    std::ranges::sort(values);
    return values;
  }

  /// Extends the projections to these columns of S. Those of Z also leave their residuals in W.
  void project(Range cols) {
    const Index n = z_.rows;
    AnyMatrix images(n, std::min(refined_at_once, cols.size()), z_.type);
    AnyMatrix weighted = images;
    for (const Range some : split(cols, refined_at_once)) {
      const AnyView az = images.view().corner(n, some.size());
      const AnyView bz = weighted.view().corner(n, some.size());
      quadratic_forms(pencil_.a(), s_.view().col_range(some), az);
      pencil_.b().multiply(shift_.unit, s_.view().col_range(some), bz);
      const Range known{0, some.end};
      const AnyView earlier = s_.view().col_range(known);
      cpu::multiply({.op_a = Op::adjoint, .alpha = shift_.sign, .a = earlier, .b = az, .c = of_a_.view()(known, some)});
      cpu::multiply({.op_a = Op::adjoint, .a = earlier, .b = bz, .c = of_b_.view()(known, some)});
      for (Index j = some.begin; j < some.end; ++j) {
        complete_column(j);
        if (j < z_.cols) form_residual(j, &az.as<T>()(0, j - some.begin), &bz.as<T>()(0, j - some.begin));
      }
    }
  }

  void complete_column(Index j) {
    for (Index i = 0; i <= j; ++i) {
      entries(of_g_)(i, j) = entries(of_a_)(i, j) + entries(of_b_)(i, j) * (shift_.value / shift_.unit);
      for (AnyMatrix* matrix : {&of_a_, &of_b_, &of_g_}) entries (*matrix)(j, i) = conj(entries(*matrix)(i, j));
    }
  }

  /// u·B·z − μ·G·z, which is finite for a massless z too.
  void form_residual(Index j, const T* az, const T* bz) {
    const double mu = real(entries(of_b_)(j, j)) / real(entries(of_g_)(j, j));
    const double of_bz = 1 - mu * (shift_.value / shift_.unit);
    T* residual = &entries(s_)(0, z_.cols + j);
    for (Index i = 0; i < z_.rows; ++i) residual[i] = bz[i] * of_bz - az[i] * (mu * shift_.sign);
  }

  /// Y with Yᴴ·G·Y = I, such that S·Y spans all of Z and what is new in W. Empty if G is not definite on Z.
  AnyMatrix orthonormal_combinations() {
    const Index own = z_.cols;
    AnyMatrix y(2 * own, 2 * own, z_.type);
    for (Index j = 0; j < 2 * own; ++j) {
      const double square = real(entries(of_g_)(j, j));
      if (!std::isfinite(square)) return {};
      entries(y)(j, j) = T{square > 0 ? 1 / std::sqrt(square) : 0};
    }
    const AnyView old = y.view().col_range({0, own});
    const AnyView fresh = y.view().col_range({own, 2 * own});
    AnyMatrix factor = congruent(of_g_, old);
    if (cpu::factor_cholesky(factor.view())) return {};
    cpu::solve_triangular(false, Op::adjoint, factor.view(), old);
    const AnyMatrix along = host_product(Op::adjoint, old, host_product(Op::plain, of_g_.view(), fresh).view());
    cpu::multiply({.alpha = -1, .a = old, .b = along.view(), .beta = 1, .c = fresh});

    AnyMatrix directions = congruent(of_g_, fresh);
    const auto squares = solve_on_host(directions.view());
    const Index dropped = std::ranges::lower_bound(squares, least_novelty) - squares.begin();
    AnyMatrix kept = host_product(Op::plain, fresh, directions.view());
    AnyMatrix basis(2 * own, 2 * own - dropped, z_.type);
    convert(old, basis.view().col_range({0, own}));
    for (Index j = dropped; j < own; ++j) {
      for (Index i = 0; i < 2 * own; ++i)
        entries(basis)(i, own + j - dropped) = entries(kept)(i, j) / std::sqrt(squares[j]);
    }
    return basis;
  }

  InvertedPencil& pencil_;
  Shift shift_;
  AnyView z_;
  AnyMatrix s_;
  AnyMatrix of_a_;
  AnyMatrix of_b_;
  AnyMatrix of_g_;
};

}  // namespace

bool refine_vectors(InvertedPencil& pencil, const TruePairs& pairs, AnyView vectors) {
  const auto harmless = [](double value, double rounding) { return rounding <= harmless_rounding * std::fabs(value); };
  if (std::ranges::equal(pairs.values, pairs.rounding, harmless)) return false;
  int rounds = 0;
  dispatch_wide(vectors.type, [&]<Scalar T>() {
    ModeDescent<T> descent(pencil, vectors);
    while (rounds < most_descents && descent.take_round(std::ssize(pairs.values))) ++rounds;
  });
  return rounds > 0;
}

}  // namespace eigenstream
