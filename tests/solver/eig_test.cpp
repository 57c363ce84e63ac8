// The solver against LAPACK and closed forms, over sizes, block sizes, budgets, subsets and workers.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <numbers>
#include <random>

#include "ooc/core/error.hpp"
#include "ooc/io/input/open.hpp"
#include "solver/tree/secular.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

class Eig : public ::testing::TestWithParam<ScalarType> {};
INSTANTIATE_TEST_SUITE_P(Types, Eig, ::testing::ValuesIn(all_types),
                         [](const auto& test) { return name_of(test.param); });

TEST_P(Eig, SizesAroundEveryBlockEdge) {
  for (const Index n : {1, 2, 3, 4, 9, 31, 32, 33, 63, 64, 65, 66, 127, 129, 193}) {
    for (const Method method : {Method::direct, Method::vendor}) {
      EXPECT_EQ(faults(random_hermitian(n, GetParam(), n), {.options = {.method = method}, .pinned = n % 2 == 0}), "")
          << "n = " << n;
    }
  }
}

TEST_P(Eig, AnyBlockingBudgetAndNumberOfWorkers) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Dice dice(seed, GetParam());
    const Index n = dice.between(1, 110);
    const Blocking blocking = dice.blocking();
    Trial run{.options = {.vectors = dice.between(0, 4) > 0, .blocking = blocking},
              .workers = narrow(dice.between(1, 6))};
    if (seed % 2 == 0) run.workers = 1;
    run.pinned = seed % 4 < 2;
    const ProblemSize problem{n, GetParam(), run.options.vectors ? n : 0, run.workers};
    run.resources = test_resources(tight_budget(problem, blocking, dice.between(1, 4)), seed);
    if (seed % 3 == 0) run.resources.host_bytes = dice.between(36, 100) * kibibyte;
    EXPECT_EQ(faults(random_hermitian(n, GetParam(), seed), run), "") << "seed " << seed;
  }
}

// On a GPU these reach the kernels' full-size paths: panels of several blocks, a wide band and the fused
// back-transform.
TEST_P(Eig, FullSizeBands) {
  const Dense matrix = random_hermitian(603, GetParam(), 5);
  for (const Index wide : {64, 192, 320}) {
    const Trial run{.options = {.blocking = Blocking{.tile = 128,
                                                     .wide_band = wide,
                                                     .band = 64,
                                                     .block = 128,
                                                     .chunk = 256,
                                                     .leaf = 32,
                                                     .slab = 300,
                                                     .slab_copies = 2}}};
    EXPECT_EQ(faults(matrix, run), "") << "wide band " << wide;
  }
}

Blocking one_stage(Index slab) {
  return {.tile = 64, .wide_band = 1, .band = 1, .block = 96, .chunk = 96, .leaf = 16, .slab = slab};
}

// On a GPU the orders lie around the ends of its launches. Its larger ones reach the kernels with more rows in a
// thread, and the columns that shared memory does not hold.
TEST_P(Eig, OneStage) {
  std::vector<Index> orders{1, 2, 3, 9, 10, 64, 65, 130};
  if (test_resources().kind == DeviceKind::cuda) orders.insert(orders.end(), {256, 257, 258, 259, 1100, 2100});
  for (const Index n : orders) {
    const Trial run{.options = {.vectors = n != 9 && n < 1000, .blocking = one_stage(n)},
                    .resources = test_resources(n < 1000 ? 64 * mebibyte : 512 * mebibyte),
                    .pinned = n % 2 == 0};
    EXPECT_EQ(faults(random_hermitian(n, GetParam(), n), run), "") << "n = " << n;
  }
}

TEST_P(Eig, OneStageResumesItsVectorsWithOtherWorkers) {
  const Dense matrix = random_hermitian(120, GetParam(), 8);
  const Trial run{.options = {.blocking = one_stage(10)}, .interrupted = true};
  const Outcome outcome = solve(matrix, run);
  EXPECT_EQ(faults(matrix, run, outcome), "");
  EXPECT_EQ(outcome.stops, std::set{Phase::vectors});
}

TEST_P(Eig, HardSpectra) {
  constexpr Index n = 150;
  const std::vector<std::pair<const char*, std::function<double(double)>>> spectra{
      {"zero", [](double /*i*/) { return 0.0; }},
      {"multiple of the identity", [](double /*i*/) { return -3.0; }},
      {"rank 1", [](double i) { return i == 0 ? 1.0 : 0.0; }},
      {"three values", [](double i) { return std::fmod(i, 3); }},
      {"graded", [](double i) { return std::pow(0.5, i); }},
      {"clustered", [](double i) { return 1 + i * 1e-15; }},
      {"pairs", [](double i) { return std::floor(i / 2) + i * 1e-13; }}};
  for (const auto& [name, value] : spectra) {
    std::vector<double> values(n);
    for (Index i = 0; i < n; ++i) values[i] = value(static_cast<double>(i));
    const Dense plain = diagonal(values, GetParam());
    for (const Blocking& blocking :
         {Blocking{.tile = 32, .wide_band = 24, .band = 8, .block = 16, .chunk = 32, .leaf = 4, .slab = 37},
          Blocking{.tile = 64,
                   .wide_band = 64,
                   .band = 64,
                   .block = 64,
                   .chunk = 64,
                   .leaf = 16,
                   .slab = 128,
                   .slab_copies = 2},
          one_stage(n)}) {
      const Trial run{.options = {.blocking = blocking}};
      EXPECT_EQ(faults(plain, run), "") << name;
      EXPECT_EQ(faults(rotated(plain, 1), run), "") << name << ", rotated";
    }
  }
}

TEST_P(Eig, EntriesNearTheEndsOfTheRange) {
  const Dense matrix = random_hermitian(90, GetParam(), 2);
  const double extreme = is_single(GetParam()) ? 1e35 : 1e300;
  for (const double factor : {extreme, 1 / extreme, std::sqrt(extreme), 1 / std::sqrt(extreme), 1e-3, 1e7}) {
    for (const Method method : {Method::direct, Method::vendor}) {
      EXPECT_EQ(faults(matrix.times(factor), {.options = {.method = method}}), "") << factor;
    }
  }
}

TEST_P(Eig, GradedEntriesWhoseSquaresUnderflow) {
  Dense matrix = random_hermitian(140, GetParam(), 3);
  const double ratio = is_single(GetParam()) ? 0.7 : 0.08;
  for (Index j = 0; j < matrix.cols(); ++j) {
    for (Index i = 0; i < matrix.rows(); ++i) matrix.set(i, j, matrix.get(i, j) * std::pow(ratio, 278 - i - j));
  }
  EXPECT_EQ(faults(matrix), "");
}

// Every panel of min(i, j) starts with equal rows. The bound has room for errors that grow with n until n is far
// larger.
TEST(EigAccuracy, EqualRowsLeaveErrorsThatGrowLikeRootN) {
  constexpr Index n = 1500;
  const Dense matrix(*open_source(fmt::format("gallery:minij:{}", n), {}), ScalarType::float64);
  for (const Index wide : {64, 256}) {
    const Trial run{
        .options =
            {.subset = {.kind = Subset::Kind::largest, .count = 3},
             .blocking =
                 Blocking{
                     .tile = 256, .wide_band = wide, .band = 64, .block = 128, .chunk = 512, .leaf = 32, .slab = 3}},
        .resources = test_resources(64 * mebibyte, std::nullopt)};
    const Outcome outcome = solve(matrix, run);
    const double residual = largest_residual(matrix, outcome.result.values, outcome.vectors) / outcome.result.norm;
    EXPECT_LE(residual, 2 * std::sqrt(n) * std::numeric_limits<double>::epsilon()) << "wide band " << wide;
  }
}

TEST_P(Eig, Subsets) {
  using Kind = Subset::Kind;
  std::vector<double> values(100);
  for (Index i = 0; i < 100; ++i) values[i] = static_cast<double>(i);
  const Dense matrix = rotated(diagonal(values, GetParam()), 4);
  const std::vector<std::pair<Subset, Range>> cases{{{.kind = Kind::smallest, .count = 7}, {0, 7}},
                                                    {{.kind = Kind::largest, .count = 1}, {99, 100}},
                                                    {{.kind = Kind::index, .indices = {20, 61}}, {20, 61}},
                                                    {{.kind = Kind::interval, .low = 9.5, .high = 30.5}, {10, 31}},
                                                    {{.kind = Kind::interval, .low = 9.25, .high = 9.75}, {10, 10}}};
  for (const auto& [subset, indices] : cases) {
    for (const Method method : {Method::direct, Method::vendor}) {
      const Trial run{.options = {.subset = subset, .method = method}, .workers = indices.size() == 7 ? 3 : 1};
      const Outcome outcome = solve(matrix, run);
      EXPECT_TRUE(outcome.result.indices == indices);
      EXPECT_EQ(outcome.vectors.cols(), indices.size());
      EXPECT_EQ(faults(matrix, run, outcome, values), "");
    }
  }
}

TEST(EigValues, AnIntervalLeavesOutItsLowEndAndTakesItsHighEnd) {
  const std::vector<double> values{1, 2, 3, 4};
  const Trial run{
      .options = {.subset = {.kind = Subset::Kind::interval, .low = 1, .high = 3}, .method = Method::direct}};
  EXPECT_EQ(solve(diagonal(values, ScalarType::float64), run).result.values, (std::vector<double>{2, 3}));
}

// One square dominates the sum, and each of the others is below its rounding error.
TEST(Secular, ARootBetweenAClusterAndAWideGapIsFoundToRounding) {
  for (const double spacing : {1e-3, 1e-5, 1e-7, 1e-9, 1e-11}) {
    const std::array d{1 - 3 * spacing, 1 - spacing, 1.0, 2.0};
    const std::array z{std::sqrt(spacing), std::sqrt(spacing / 3), std::sqrt(spacing / 50), 0.5};
    const SecularRoot root = solve_secular(d.data(), z.data(), 4, 1.0, 2);
    long double f = 1;
    long double slope = 0;
    for (std::size_t i = 0; i < d.size(); ++i) {
      const long double ratio = z.at(i) / (static_cast<long double>(d.at(i) - root.origin) - root.offset);
      f += z.at(i) * ratio;
      slope += ratio * ratio;
    }
    EXPECT_LE(std::fabs(f / slope / root.offset), 16 * std::numeric_limits<double>::epsilon()) << spacing;
  }
}

TEST(Secular, ManyTinyEntriesAllCountInAVectorsNorm) {
  constexpr Index n = 2000;
  Matrix<double> table(n, field::count);
  long double squares = 0;
  for (Index i = 0; i < n; ++i) {
    table(i, field::pole) = static_cast<double>(i);
    table(i, field::weight) = i == 0 ? 0.5 : 1e-8 * (static_cast<double>(i) - 0.5);
    squares += std::pow(table(i, field::weight) / (static_cast<long double>(i) - 0.5), 2);
  }
  table(0, field::offset) = 0.5;
  table(0, field::kept_end) = n;
  kernels::SecularNorms<false>{table.view(), {}}(0, 0, 0);
  EXPECT_NEAR(table(0, field::inverse_norm), static_cast<double>(1 / std::sqrt(squares)), 4e-16);
}

TEST(EigStreaming, MinIJThroughHostAndDiskMatchesItsClosedForm) {
  constexpr Index n = 900;
  const Dense matrix(*open_source(fmt::format("gallery:minij:{}", n), {}), ScalarType::float64);
  std::vector<double> exact;
  for (Index k = n; k >= 1; --k) {
    exact.push_back(1 / (4 * std::pow(std::sin(static_cast<double>(2 * k - 1) * std::numbers::pi / (4 * n + 2)), 2)));
  }
  Trial run{.resources = test_resources(2 * mebibyte, std::nullopt)};
  run.resources.host_bytes = 2 * mebibyte;
  const Outcome outcome = solve(matrix, run);
  EXPECT_EQ(faults(matrix, run, outcome, exact), "");
  EXPECT_TRUE(outcome.plan.streamed);
  EXPECT_GT(outcome.usage.disk_read, 0);
}

TEST(EigStreaming, AResidentMatrixCrossesTheLinkOnce) {
  constexpr Index n = 700;
  const Outcome outcome =
      solve(random_hermitian(n, ScalarType::float64, 1), {.options = {.vectors = false, .method = Method::direct}});
  EXPECT_FALSE(outcome.plan.streamed);
  EXPECT_LT(outcome.usage.to_device, n * n * 8);
}

// Here the traffic is a small difference of large sizes, and turns on single strips.
TEST(EigStreaming, ThePlanRoughlyKnowsTheTrafficWhenTheMatrixNearlyFits) {
  const Dense matrix = random_hermitian(1200, ScalarType::float64, 1);
  for (const Index kibibytes : {5200, 5700, 6200}) {
    const Outcome outcome = solve(matrix, {.options = {.vectors = false, .method = Method::direct},
                                           .resources = test_resources(kibibytes * kibibyte, std::nullopt)});
    EXPECT_TRUE(outcome.plan.streamed);
    for (const auto bytes : {&Usage::to_device, &Usage::from_device}) {
      EXPECT_LT(std::abs(outcome.plan.usage.*bytes - outcome.usage.*bytes), outcome.usage.to_device / 3) << kibibytes;
    }
  }
}

TEST(EigStreaming, ASubsetMovesLessThanTheWhole) {
  const Dense matrix = random_hermitian(500, ScalarType::float64, 1);
  Trial run{.resources = test_resources(mebibyte)};
  const Index whole = solve(matrix, run).usage.to_device;
  run.options.subset = {.kind = Subset::Kind::largest, .count = 10};
  EXPECT_LT(solve(matrix, run).usage.to_device, whole * 3 / 4);
}

}  // namespace
}  // namespace eigenstream::testing
