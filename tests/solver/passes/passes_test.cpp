// Badly scaled and nearly singular pencils, against bisection in extended precision and against LAPACK.
#include <gtest/gtest.h>

#include "ooc/core/error.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

/// tridiag(−1, stiffness, −1) and a diagonal of masses.
struct Chain {
  std::vector<double> stiffness;
  std::vector<double> masses;

  explicit Chain(Index n) : stiffness(n, 2), masses(n, 1) {}
  Index n() const { return std::ssize(masses); }

  Dense matrix(ScalarType type) const {
    Dense a = diagonal(stiffness, type);
    const Complex128 coupling = is_complex_type(type) ? Complex128{0, 1} : Complex128{-1};
    for (Index i = 1; i < n(); ++i) {
      a.set(i, i - 1, coupling);
      a.set(i - 1, i, conj(coupling));
    }
    return a;
  }

  /// By Sturm counts, which keep every value's relative accuracy.
  double value(Index index) const {
    long double low = 1e-30L;
    long double high = 1e40L;
    for (int step = 0; step < 100; ++step) {
      const long double middle = std::sqrt(low * high);
      Index below = 0;
      long double pivot = 1;
      for (Index i = 0; i < n(); ++i) {
        pivot = stiffness[i] - middle * masses[i] - (i > 0 ? 1 / pivot : 0);
        below += pivot < 0 ? 1 : 0;
      }
      (below > index ? high : low) = middle;
    }
    return static_cast<double>(low);
  }
};

Chain random_chain(Dice& dice, Index kind, bool single) {
  Chain chain(dice.between(8, 60));
  const double extreme = single ? 1e10 : 1e15;
  for (Index i = 0; i < chain.n(); ++i) {
    if (kind == 0 && i % 2 == 1) chain.masses[i] = 1 / extreme;
    if ((kind == 1 || kind == 4) && (i == 0 || dice.between(0, 9) == 0)) chain.stiffness[i] = extreme * extreme;
    if (kind == 2) chain.masses[i] = std::pow(extreme, -static_cast<double>(dice.between(0, 1000)) / 1000);
    if (kind == 3 && i % 3 == 1) chain.masses[i] = 0;
  }
  return chain;
}

class Graded : public ::testing::TestWithParam<ScalarType> {};
INSTANTIATE_TEST_SUITE_P(Types, Graded, ::testing::ValuesIn(all_types),
                         [](const auto& test) { return name_of(test.param); });

TEST_P(Graded, EveryValueIsRightToItself) {
  const ScalarType type = GetParam();
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed, type);
    const auto kind = static_cast<Index>(seed % 5);
    const Chain chain = random_chain(dice, kind, is_single(type));
    const Dense a = chain.matrix(type);
    const Dense b = diagonal(chain.masses, type);
    Trial run{.options = {.vectors = dice.between(0, 5) > 0, .method = seed % 7 == 0 ? Method::vendor : Method::direct},
              .resources = test_resources(8 * mebibyte, seed),
              .workers = narrow(dice.between(1, 3)),
              .overlap = kind == 4 ? nullptr : &b,
              .interrupted = seed % 3 == 1};
    if (run.options.method == Method::direct)
      run.options.blocking = Blocking{.tile = 12,
                                      .wide_band = 8,
                                      .band = 4,
                                      .block = 8,
                                      .chunk = 16,
                                      .leaf = 6,
                                      .slab = 9,
                                      .panel = kind == 4 ? 0 : 16};
    Range wanted{0, chain.n()};
    if (seed >= 5 || kind == 3) {
      wanted.end = dice.between(1, chain.n() / 2);
      wanted.begin = seed >= 10 ? dice.between(0, wanted.end - 1) : 0;
      run.options.subset = {.kind = Subset::Kind::index, .indices = wanted};
    }
    if (seed >= 15 && chain.value(wanted.end) > 1.01 * chain.value(wanted.end - 1)) {
      wanted.begin = 0;
      run.options.subset = {.kind = Subset::Kind::interval, .low = -1, .high = 1.005 * chain.value(wanted.end - 1)};
    }
    const Outcome outcome = solve(a, run);
    const SolverResult& result = outcome.result;
    ASSERT_TRUE(result.check.passed) << *result.check.residual << " " << result.check.orthogonality.value_or(0);
    ASSERT_EQ(result.indices, wanted);
    const double tolerance = is_single(type) ? 1e-2 : 1e-10;
    for (Index j = 0; j < wanted.size(); ++j)
      EXPECT_NEAR(result.values[j] / chain.value(wanted.begin + j), 1, tolerance);
    EXPECT_EQ(result.below_error(), 0);
    if (!run.options.vectors) continue;

    const Dense& z = outcome.vectors;
    const Dense bz = product(Op::plain, b, Op::plain, z);
    EXPECT_LE(distance_from_identity(product(Op::adjoint, z, Op::plain, bz)), result.check.bound);
    const Dense quotients = product(Op::adjoint, z, Op::plain, product(Op::plain, a, Op::plain, z));
    for (Index j = 0; j < wanted.size(); ++j) EXPECT_NEAR(quotients.get(j, j).re / result.values[j], 1, tolerance);
  }
}

/// The pencil (Cᴴ·A·C, Cᴴ·C) for a C with more columns than rows has A's values on the directions that C keeps.
TEST_P(Graded, AThresholdLeavesOutDependentDirections) {
  const ScalarType type = GetParam();
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed, type);
    const Index rank = dice.between(10, 30);
    const Index extra = seed == 3 ? 0 : dice.between(1, 12);
    const Dense core = random_hermitian(rank, type, seed);
    Dense c(rank, rank + extra, type);
    const Dense noise = gaussian(rank, rank + extra, type, seed + 9);
    for (Index j = 0; j < c.cols(); ++j) {
      for (Index i = 0; i < rank; ++i)
        c.set(i, j, (noise.get(i, j) * 0.05 + (i == j % rank ? 1.0 : 0.0)) * std::exp2(j % 7));
    }
    const Dense a = product(Op::adjoint, c, Op::plain, product(Op::plain, core, Op::plain, c)).as(type);
    const Dense b = product(Op::adjoint, c, Op::plain, c).as(type);
    const Trial run{
        .options =
            {.triangle = Triangle::lower,
             .method = Method::direct,
             .blocking =
                 Blocking{
                     .tile = 12, .wide_band = 8, .band = 4, .block = 8, .chunk = 16, .leaf = 6, .slab = 9, .panel = 16},
             .overlap_threshold = 1e-3},
        .resources = test_resources(8 * mebibyte),
        .workers = narrow(dice.between(1, 3)),
        .overlap = &b,
        .interrupted = seed % 2 == 1};
    const Outcome outcome = solve(a, run);
    const SolverResult& result = outcome.result;
    ASSERT_TRUE(result.check.passed);
    ASSERT_EQ(result.left_out, extra);
    const auto expected = reference_values(core);
    ASSERT_EQ(result.values.size(), expected.size());
    const double limit = result.check.bound * result.norm;
    for (Index j = 0; j < rank; ++j) EXPECT_NEAR(result.values[j], expected[j], limit);
    const Dense y = product(Op::plain, c, Op::plain, outcome.vectors);
    EXPECT_LE(largest_residual(core, result.values, y), limit);
    EXPECT_LE(loss_of_orthogonality(y), result.check.bound);
  }
}

}  // namespace
}  // namespace eigenstream::testing
