// Which items the LU kernels call singular, beside the condition numbers that LAPACK's gecon estimates.
#include <gtest/gtest.h>

#include <complex>
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include <numeric>
#include <random>

#include "batch/dense/batch.hpp"
#include "tests/batch/engine.hpp"

namespace eigenstream::batch {
namespace {

using Number = std::complex<double>;

/// An item, row by row.
struct Square {
  explicit Square(int order) : n(order), entries(static_cast<std::size_t>(order) * order) {}
  Number& operator()(int i, int j) { return entries[i * n + j]; }

  int n;
  std::vector<Number> entries;
};

class Families {
 public:
  static constexpr int count = 7;

  Families(int order, bool complex) : n_(order), complex_(complex), random_(order) {}

  /// An item whose condition number is `condition` to within some powers of its order.
  Square draw(int family, double condition) {
    Square a(n_);
    if (family < 2) {
      laplacian(a, family == 0 ? 1 : 0.3, n_ / condition);
    } else if (family < 5) {
      triangular(a, condition, family);
    } else {
      with_small_singular_values(a, family == 5 ? 1 : (n_ + 1) / 2, 1 / condition);
    }
    // Signs and phases change no condition number, but they do change what a fixed right-hand side finds.
    if (random_() % 2 == 0) return a;
    for (int k = 0; k < n_; ++k) {
      const Number of_row = phase();
      const Number of_col = phase();
      for (int l = 0; l < n_; ++l) {
        a(k, l) *= of_row;
        a(l, k) *= of_col;
      }
    }
    return a;
  }

 private:
  Number gaussian() { return {normal_(random_), complex_ ? normal_(random_) : 0}; }
  Number phase() {
    const Number z = gaussian();
    return z / std::abs(z);
  }

  /// The rounding error of the last pivot says little of these: most of their inverse's norm is in L.
  void laplacian(Square& a, double density, double shift) {
    for (int i = 0; i < n_; ++i) {
      a(i, i) += shift;
      for (int j = 0; j < i; ++j) {
        if (j + 1 < i && !std::bernoulli_distribution(density)(random_)) continue;
        a(i, j) = a(j, i) = -1;
        for (const int end : {i, j}) a(end, end) += 1;
      }
    }
  }

  /// Lower, upper or bidiagonal, with an inverse that grows exponentially and no small pivot.
  void triangular(Square& a, double condition, int family) const {
    const double ratio = std::pow(condition, 1.0 / n_);
    for (int i = 0; i < n_; ++i) {
      a(i, i) = 1;
      for (int j = 0; j < i; ++j) {
        if (family == 2) a(i, j) = 1 - ratio;
        if (family == 3) a(j, i) = 1 - ratio;
        if (family == 4 && j + 1 == i) a(j, i) = ratio;
      }
    }
  }

  /// A diagonal between products of reflections.
  void with_small_singular_values(Square& a, int small, double size) {
    for (int i = 0; i < n_; ++i) a(i, i) = i < small ? size : 1;
    for (int turn = 0; turn < 6; ++turn) {
      std::vector<Number> v(n_);
      std::ranges::generate(v, [&] { return gaussian(); });
      const double square =
          std::transform_reduce(v.begin(), v.end(), 0.0, std::plus{}, [](Number z) { return std::norm(z); });
      const auto entry = [&](int i, int j) -> Number& { return turn % 2 == 0 ? a(i, j) : a(j, i); };
      for (int j = 0; j < n_; ++j) {
        Number sum = 0;
        for (int i = 0; i < n_; ++i) sum += std::conj(v[i]) * entry(i, j);
        for (int i = 0; i < n_; ++i) entry(i, j) -= 2 / square * sum * v[i];
      }
    }
  }

  int n_;
  bool complex_;
  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
};

/// Columns and then rows, to a largest part from 1 to 2, so that the kernels find nothing left to scale.
void equilibrate(Square& a) {
  for (const bool rows : {false, true}) {
    for (int k = 0; k < a.n; ++k) {
      const auto entry = [&](int l) -> Number& { return rows ? a(k, l) : a(l, k); };
      double largest = 0;
      for (int l = 0; l < a.n; ++l) largest = std::max({largest, std::abs(entry(l).real()), std::abs(entry(l).imag())});
      for (int l = 0; l < a.n; ++l) entry(l) *= std::ldexp(1.0, -std::ilogb(largest));
    }
  }
}

double reciprocal_condition(Square a) {
  const double norm = LAPACKE_zlange(LAPACK_ROW_MAJOR, '1', a.n, a.n, a.entries.data(), a.n);
  std::vector<int> pivots(a.n);
  if (LAPACKE_zgetrf(LAPACK_ROW_MAJOR, a.n, a.n, a.entries.data(), a.n, pivots.data()) != 0) return 0;
  double reciprocal = 0;
  EXPECT_EQ(LAPACKE_zgecon(LAPACK_ROW_MAJOR, '1', a.n, a.entries.data(), a.n, norm, &reciprocal), 0);
  return reciprocal;
}

/// Items on both sides of the limit, with gecon's estimates as multiples of it.
template <Scalar T>
struct NearTheLimit {
  NearTheLimit(int order, int each) : n(order) {
    constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();
    Families families(n, is_complex<T>);
    for (int k = 0; k < each * Families::count; ++k) {
      const int step = k / Families::count;
      Square a = families.draw(k % Families::count, std::pow(10.0, 5.5 * step / each - 3.5) / epsilon);
      equilibrate(a);
      for (Number& entry : a.entries) {
        items.push_back(make_scalar<T>(entry.real(), entry.imag()));
        entry = {real(items.back()), imag(items.back())};
      }
      multiples.push_back(epsilon * std::min(1 + n / 10.0, 4.0) / reciprocal_condition(a));
    }
  }

  std::vector<Status> statuses(Context& context, Problem problem, const Options& options) const {
    const Index count = std::ssize(multiples);
    const Index sides = problem == Problem::solve ? 1 : n;
    const std::vector<T> zeros(count * n, T{0});
    std::vector<T> x(count * n * sides);
    std::vector<Status> found(count);
    const Input a = dense_stack(items.data(), {count, n, n});
    const Outputs outputs{.left = dense_stack(x.data(), {count, n, sides}), .status = std::span(found)};
    if (problem == Problem::solve) {
      batch::run(context, Problem::solve, a, dense_stack(zeros.data(), {count, n, 1}), outputs, options);
    } else {
      batch::run(context, Problem::inverse, a, {}, outputs, options);
    }
    return found;
  }

  int n;
  std::vector<T> items;
  std::vector<double> multiples;
};

template <Scalar T>
void expect_agreement(Context& context, int n) {
  // At the limit, rounding in either factorization moves the estimate by a factor of its own.
  constexpr double factor = 6;
  const NearTheLimit<T> batch(n, n <= 16 ? 60 : n <= 40 ? 12 : 4);
  ASSERT_LT(std::ranges::min(batch.multiples), 1 / factor);
  ASSERT_GT(std::ranges::max(batch.multiples), factor);
  std::vector<Options> ways{{.method = Method::direct}, {.method = Method::portable}, {.method = Method::vendor}};
  if (std::same_as<Real<T>, double>) ways.push_back({.mixed = true});
  for (std::size_t way = 0; way < ways.size(); ++way) {
    for (const Problem problem : {Problem::solve, Problem::inverse}) {
      const std::vector<Status> statuses = batch.statuses(context, problem, ways[way]);
      for (std::size_t k = 0; k < statuses.size(); ++k) {
        const double multiple = batch.multiples[k];
        EXPECT_TRUE(statuses[k] == Status::singular ? multiple > 1 / factor : multiple < factor)
            << name_of(scalar_type<T>) << " of order " << n << ", way " << way << ", family " << k % Families::count
            << ": gecon gives " << multiple << " times the limit";
      }
    }
  }
}

TEST(BatchCondition, EveryKernelCallsSingularWhatGeconDoes) {
  Engine engine(1, 64);
  Context& context = engine.context;
  for (const int n : {2, 3, 4, 7, 13, 16, 17, 40, 70}) {
    expect_agreement<float>(context, n);
    expect_agreement<double>(context, n);
    expect_agreement<Complex64>(context, n);
    expect_agreement<Complex128>(context, n);
  }
}

}  // namespace
}  // namespace eigenstream::batch
