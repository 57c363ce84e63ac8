// Generalized eigenproblems against LAPACK.
#include <gtest/gtest.h>

#include "ooc/core/error.hpp"
#include "ooc/tiles/context.hpp"
#include "solver/overlap/cost.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

class Generalized : public ::testing::TestWithParam<ScalarType> {};
INSTANTIATE_TEST_SUITE_P(Types, Generalized, ::testing::ValuesIn(all_types),
                         [](const auto& test) { return name_of(test.param); });

Dense positive_definite(Index n, ScalarType type, double condition) {
  std::vector<double> values(n);
  for (Index i = 0; i < n; ++i) values[i] = std::pow(condition, -static_cast<double>(i) / static_cast<double>(n));
  return rotated(diagonal(values, type), n);
}

TEST_P(Generalized, AnyBlockingBudgetSubsetAndNumberOfWorkers) {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    Dice dice(seed, GetParam());
    const Index n = dice.between(1, 80);
    Blocking blocking = dice.blocking();
    blocking.panel = dice.between(1, 30);
    const Dense b = positive_definite(n, GetParam(), 10);
    Trial run{.options = {.vectors = dice.between(0, 4) > 0, .blocking = blocking},
              .workers = seed % 2 == 0 ? 1 : narrow(dice.between(2, 6)),
              .overlap = &b};
    if (seed % 3 == 0) run.options.subset = {Subset::Kind::smallest, dice.between(1, n)};
    run.resources =
        test_resources(tight_budget({n, GetParam(), n, run.workers, {}, true}, blocking, dice.between(1, 4)), seed);
    EXPECT_EQ(faults(random_hermitian(n, GetParam(), seed), run), "") << "seed " << seed;
  }
}

TEST_P(Generalized, IllConditionedOrBadlyScaledByEitherMethod) {
  const bool single = is_single(GetParam());
  const double extreme = single ? 1e17 : 1e140;
  const Dense a = random_hermitian(70, GetParam(), 1);
  const Dense b = positive_definite(70, GetParam(), single ? 1e3 : 1e9);
  for (const auto& [for_a, for_b] : {std::pair{1.0, 1.0}, std::pair{extreme, 1 / extreme * 1e3},
                                     std::pair{1 / extreme, extreme}, std::pair{0.0, 1.0}}) {
    const Dense scaled = b.times(for_b);
    for (const Method method : {Method::direct, Method::vendor}) {
      EXPECT_EQ(faults(a.times(for_a), {.options = {.method = method}, .overlap = &scaled}), "") << for_a;
    }
  }
}

TEST_P(Generalized, ResumesInEveryStageWithOtherWorkers) {
  const Dense a = random_hermitian(27, GetParam(), 1);
  const Dense b = positive_definite(27, GetParam(), 10);
  const Trial run{
      .options =
          {.blocking =
               Blocking{
                   .tile = 5, .wide_band = 6, .band = 2, .block = 4, .chunk = 8, .leaf = 4, .slab = 3, .panel = 4}},
      .resources = test_resources(mebibyte),
      .overlap = &b,
      .interrupted = true};
  const Outcome outcome = solve(a, run);
  EXPECT_EQ(faults(a, run, outcome), "");
  EXPECT_EQ(outcome.stops, (std::set{Phase::factor_overlap, Phase::reduce_overlap, Phase::dense_to_band,
                                     Phase::narrow_band, Phase::band_to_tridiagonal, Phase::vectors}));
}

TEST(Overlap, AWorkerReceivesAndHoldsOnlyTheRowsThatItMeets) {
  const auto bytes_for_overlap = [](Index n) {
    const Dense a = random_hermitian(n, ScalarType::float64, 1);
    const Dense b = positive_definite(n, ScalarType::float64, 10);
    Trial run{.resources = test_resources(16 * mebibyte), .workers = 16};
    run.options.vectors = false;
    run.options.blocking = {
        .tile = 8, .wide_band = 16, .band = 16, .block = 16, .chunk = 64, .leaf = 16, .slab = 1, .panel = 12};
    const Index standard = solve(a, run).usage.network;
    run.overlap = &b;
    const Outcome outcome = solve(a, run);
    EXPECT_EQ(faults(a, run, outcome), "");
    return outcome.usage.network - standard;
  };
  // The difference leaves out what grows only with n. Whole panels alone would be 12·n² bytes, and L another 4·n².
  constexpr Index n = 192;
  EXPECT_LT((bytes_for_overlap(2 * n) - 2 * bytes_for_overlap(n)) / 2, 12 * n * n);

  const ProblemSize large{.n = 1'000'000, .workers = 1024, .generalized = true};
  EXPECT_LT(overlap_footprint(large, {.tile = 1024, .panel = 1024}).workspace, large.n * 1024 * size_of(large.type));
}

TEST(Overlap, ThatIsNotPositiveDefiniteIsRefusedWithItsPivot) {
  const Dense a = random_hermitian(50, ScalarType::float64, 1);
  Dense b = positive_definite(50, ScalarType::float64, 10);
  b.set(37, 37, -1);
  for (const int workers : {1, 3}) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "pivot 37 ",
                        refusal([&] { solve(a, {.workers = workers, .overlap = &b}); }));
  }
  b = diagonal(std::vector<double>(50, 1), ScalarType::float64);
  for (const Index i : {4, 5}) b.set(i, 9 - i, 1 - 0x1p-53);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "to working precision", refusal([&] { solve(a, {.overlap = &b}); }));
}

TEST(Overlap, ReportsTheTrueLossOfOrthogonalityAndFailsBeyondTheCap) {
  const Dense a = random_hermitian(120, ScalarType::float64, 1);
  for (const double condition : {1e4, 1e8, 1e14}) {
    const Dense b = positive_definite(120, ScalarType::float64, condition);
    const Outcome outcome = solve(a, {.overlap = &b});
    const Dense& z = outcome.vectors;
    const double loss = distance_from_identity(product(Op::adjoint, z, Op::plain, product(Op::plain, b, Op::plain, z)));
    const CheckResult& check = outcome.result.check;
    EXPECT_GT(check.orthogonality.value(), loss / 3);
    EXPECT_LT(check.orthogonality.value(), loss * 30);
    EXPECT_EQ(check.passed, condition < 1e14);
    EXPECT_EQ(check.fix.find("--overlap-threshold") == std::string::npos, check.passed);
  }
}

TEST(Overlap, IsFactoredOnceForManySolves) {
  Dense b = diagonal(std::vector<double>(40, 4), ScalarType::float64);
  const MemorySource source(b.view());
  SelfCommunicator alone;
  Observer observer;
  Context context(test_resources(), alone, observer);
  Overlap overlap{source};
  for (const Method method : {Method::direct, Method::vendor}) {
    const Dense a = random_hermitian(40, ScalarType::float64, static_cast<std::uint64_t>(method));
    const MemorySource input(a.view());
    const EigOptions options{.vectors = false, .method = method, .generalized = true};
    const auto result = solve_eig(context, input, {}, options, plan_eig(input.info(), options, {context.resources()}),
                                  nullptr, &overlap);
    EXPECT_NEAR(result.values.back(), reference_values(a).back() / 4, 1e-13);
    b.set(0, 0, -1);
  }
}

}  // namespace
}  // namespace eigenstream::testing
