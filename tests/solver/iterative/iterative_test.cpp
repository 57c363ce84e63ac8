// The iterative method against LAPACK and closed forms, and the automatic choice of it.
#include <gtest/gtest.h>

#include "ooc/core/error.hpp"
#include "ooc/io/input/open.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

class Iterative : public ::testing::TestWithParam<ScalarType> {};
INSTANTIATE_TEST_SUITE_P(Types, Iterative, ::testing::ValuesIn(all_types),
                         [](const auto& test) { return name_of(test.param); });

IterationLimits tight(ScalarType type) { return {.tolerance = is_single(type) ? 1e-5 : 1e-11}; }

Trial iterating(ScalarType type, Subset::Kind end, Index count) {
  return {.options = {.subset = {end, count}, .method = Method::iterative, .limits = tight(type)},
          .svd = {.largest = count, .method = Method::iterative, .limits = tight(type)}};
}

TEST_P(Iterative, AnyShapeEndBlockAndNumberOfWorkers) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed, GetParam());
    const Index n = seed < 3 ? narrow<Index>(seed) + 1 : dice.between(4, 70);
    const Index count = dice.between(1, std::min<Index>(n, 8));
    Trial run = iterating(GetParam(), seed % 2 == 0 ? Subset::Kind::largest : Subset::Kind::smallest, count);
    const Index width = std::min(n, count + dice.between(1, 4));
    run.options.blocking = run.svd.blocking = {
        .tile = dice.between(5, 40), .width = width, .basis = std::min(n, width * dice.between(3, 6))};
    run.workers = narrow(dice.between(1, 3));
    run.svd.left = seed % 4 != 3;
    EXPECT_EQ(faults(random_hermitian(n, GetParam(), seed), run), "") << "seed " << seed;
    const Index rows = n + dice.between(0, 30);
    EXPECT_EQ(svd_faults(gaussian(seed % 3 == 0 ? n : rows, seed % 3 == 0 ? rows : n, GetParam(), seed), run), "")
        << "seed " << seed;
  }
}

TEST_P(Iterative, FindsRepeatedValuesWithTheirMultiplicityAtAnyRank) {
  const std::vector<std::function<double(Index)>> spectra{
      [](Index i) { return i < 7 ? 5.0 : 1.0 / static_cast<double>(i); }, [](Index i) { return i < 3 ? 2.0 : 0.0; },
      [](Index /*i*/) { return 1.0; }, [](Index /*i*/) { return 0.0; }};
  for (const auto& value : spectra) {
    std::vector<double> values(120);
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = value(i);
    const Dense plain = diagonal(values, GetParam());
    const Trial run = iterating(GetParam(), Subset::Kind::largest, 9);
    for (const Dense& a : {plain, rotated(plain, 1)}) {
      EXPECT_EQ(faults(a, run), "") << values[0];
      EXPECT_EQ(svd_faults(a, run), "") << values[0];
    }
  }
}

TEST_P(Iterative, ResumesWithOtherWorkers) {
  Trial run = iterating(GetParam(), Subset::Kind::largest, 2);
  run.interrupted = true;
  if (run.resources.kind == DeviceKind::cpu) run.resources.device_bytes = mebibyte;
  const Dense a = Dense(*open_source("gallery:minij:150", {}), GetParam());
  run.options.blocking = run.svd.blocking = {.tile = 32, .width = 3, .basis = 12};
  const Outcome outcome = solve(a, run);
  EXPECT_EQ(faults(a, run, outcome), "");
  EXPECT_EQ(outcome.stops, std::set{Phase::iterations});
  EXPECT_EQ(svd_faults(a, run), "");
}

TEST(Iteration, DoesNotStopAtAPlateauThatHidesALargerValue) {
  std::vector<double> values(2000, 1);
  values[777] = 1.0008;
  const Dense a = diagonal(values, ScalarType::float32);
  const Trial run{.options = {.subset = {Subset::Kind::largest, 1}, .method = Method::iterative},
                  .resources = test_resources(64 * mebibyte, std::nullopt),
                  .svd = {.largest = 1, .method = Method::iterative}};
  EXPECT_NEAR(solve(a, run).result.values.at(0), 1.0008, 1e-5);
  EXPECT_NEAR(decompose(a, run).result.values.at(0), 1.0008, 1e-5);
}

TEST(Iteration, ThatRunsOutOfStepsFailsItsCheckAndReportsTrueResiduals) {
  const Dense a = random_hermitian(200, ScalarType::float64, 1);
  Trial run = iterating(a.type(), Subset::Kind::smallest, 3);
  run.options.limits.max_iterations = 4;
  const Outcome outcome = solve(a, run);
  EXPECT_FALSE(outcome.result.check.passed);
  EXPECT_EQ(outcome.result.iteration.value().iterations, 4);
  EXPECT_NEAR(*outcome.result.check.residual * outcome.result.norm,
              largest_residual(a, outcome.result.values, outcome.vectors), 1e-10);
}

TEST(Iteration, IsChosenWhereItIsCheapAndGivenUpWhereItIsSlow) {
  const Trial run{.options = {.subset = {Subset::Kind::largest, 2}},
                  .resources = test_resources(256 * mebibyte, std::nullopt)};
  const Dense quick(*open_source("gallery:minij:1500", {}), ScalarType::float64);
  const Outcome converged = solve(quick, run);
  const bool on_cpu = run.resources.kind == DeviceKind::cpu;
  EXPECT_TRUE(converged.result.method == Method::iterative || !on_cpu);
  EXPECT_EQ(faults(quick, run, converged), "");

  const Dense slow = random_hermitian(1500, ScalarType::float64, 1);
  const Outcome given_up = solve(slow, run);
  EXPECT_EQ(given_up.plan.method, converged.plan.method);
  EXPECT_NE(given_up.result.method, Method::iterative);
  EXPECT_EQ(faults(slow, run, given_up), "");
}

}  // namespace
}  // namespace eigenstream::testing
