// The SVD against LAPACK, over shapes, block sizes, budgets, sides, workers and interruptions.
#include <gtest/gtest.h>

#include "ooc/core/error.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

class Svd : public ::testing::TestWithParam<ScalarType> {};
INSTANTIATE_TEST_SUITE_P(Types, Svd, ::testing::ValuesIn(all_types),
                         [](const auto& test) { return name_of(test.param); });

constexpr Blocking banded{.tile = 32, .wide_band = 24, .band = 8, .block = 16, .chunk = 32, .leaf = 4, .slab = 37};

Blocking through_qr(Index panel) {
  Blocking blocking = banded;
  blocking.panel = panel;
  return blocking;
}

Dense with_singular_values(Index rows, Index cols, ScalarType type, const std::function<double(double)>& value) {
  Dense a(rows, cols, type);
  for (Index i = 0; i < std::min(rows, cols); ++i) a.set(i, i, value(static_cast<double>(i)));
  return a;
}

TEST_P(Svd, ShapesAroundEveryBlockEdge) {
  for (const auto& [rows, cols] : std::vector<std::pair<Index, Index>>{{1, 1},
                                                                       {2, 1},
                                                                       {1, 2},
                                                                       {2, 2},
                                                                       {3, 3},
                                                                       {9, 8},
                                                                       {500, 1},
                                                                       {3, 700},
                                                                       {33, 32},
                                                                       {64, 65},
                                                                       {66, 66},
                                                                       {200, 129},
                                                                       {131, 131}}) {
    for (const Method method : {Method::direct, Method::vendor}) {
      EXPECT_EQ(svd_faults(gaussian(rows, cols, GetParam(), rows), {.svd = {.method = method}}), "")
          << rows << " x " << cols;
    }
  }
}

TEST_P(Svd, AnyShapeSidesBlockingBudgetAndNumberOfWorkers) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed, GetParam());
    const bool tall = seed % 4 >= 2;
    const Index n = dice.between(1, tall ? 24 : 80);
    const Index rows = tall ? dice.between(n, 40 * n) : n + dice.between(0, 1) * dice.between(0, 60);
    const bool wide = rows > n && dice.between(0, 1) == 0;
    Blocking blocking = dice.blocking();
    if (tall) blocking.panel = dice.between(2 * n, 5 * n);
    Trial run{.workers = seed % 2 == 0 ? 1 : narrow(dice.between(2, 6)),
              .svd = {.left = dice.between(0, 3) > 0, .right = dice.between(0, 3) > 0, .blocking = blocking}};
    run.pinned = seed % 5 < 2;
    if (seed % 5 == 2) run.resident = seed % 3 == 0 ? Grain::columns : Grain::rows;
    if (seed % 3 == 1) run.svd.largest = dice.between(1, n);
    const ProblemSize problem{
        .n = n, .type = GetParam(), .vectors = n, .workers = run.workers, .long_side = rows, .left = true};
    run.resources = test_resources(tight_budget(problem, blocking, dice.between(1, 4)), seed);
    if (seed % 3 == 0) run.resources.host_bytes = dice.between(36, 100) * kibibyte;
    EXPECT_EQ(svd_faults(gaussian(wide ? n : rows, wide ? rows : n, GetParam(), seed), run), "") << "seed " << seed;
  }
}

// On a GPU these reach the kernels' full-size paths.
TEST_P(Svd, FullSizeBands) {
  const Dense matrix = gaussian(420, 333, GetParam(), 5);
  for (const Index wide : {64, 192}) {
    EXPECT_EQ(svd_faults(matrix, {.svd = {.blocking = Blocking{.tile = 128,
                                                               .wide_band = wide,
                                                               .band = 64,
                                                               .block = 128,
                                                               .chunk = 256,
                                                               .leaf = 32,
                                                               .slab = 200,
                                                               .slab_copies = 2}}}),
              "")
        << wide;
  }
  EXPECT_EQ(svd_faults(gaussian(1500, 140, GetParam(), 6), {.svd = {.blocking = through_qr(600)}}), "");
}

TEST_P(Svd, VectorsAreOrthonormalAtAnyConditionNumberAndRank) {
  const std::vector<std::pair<const char*, std::function<double(double)>>> spectra{
      {"zero", [](double /*i*/) { return 0.0; }},
      {"all equal", [](double /*i*/) { return -3.0; }},
      {"rank 3", [](double i) { return i < 3 ? i + 1 : 0.0; }},
      {"three values", [](double i) { return std::fmod(i, 3); }},
      {"condition 1e18", [](double i) { return std::pow(1e-18, i / 59); }},
      {"squares that underflow", [](double i) { return std::pow(1e-300, i / 59); }},
      {"clustered", [](double i) { return 1 + i * 1e-15; }}};
  for (const auto& [name, value] : spectra) {
    for (const auto& [rows, blocking] : {std::pair{60, banded}, std::pair{250, through_qr(120)}}) {
      const Dense plain = with_singular_values(rows, 60, GetParam(), value);
      EXPECT_EQ(svd_faults(plain, {.svd = {.blocking = blocking}}), "") << name << ", " << rows;
      EXPECT_EQ(svd_faults(mixed(plain, 1), {.svd = {.blocking = blocking}}), "") << name << ", mixed, " << rows;
    }
  }
}

// Its values come in tight clusters of 20 and 40 with wide gaps between, which try the deflation and the root finder.
TEST(SvdOfGluedBlocks, StaysFarInsideTheBound) {
  constexpr Index block = 21;
  Dense glued(20 * block, 20 * block, ScalarType::float64);
  for (Index i = 0; i < glued.rows(); ++i) {
    glued.set(i, i, {static_cast<double>(std::abs(i % block - block / 2) + 1)});
    if (i > 0) glued.set(i - 1, i, {i % block == 0 ? 1e-4 : 1});
  }
  const Trial run{.resources = test_resources(64 * mebibyte, std::nullopt)};
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const CheckResult check = decompose(mixed(glued, seed), run).result.check;
    EXPECT_LE(check.residual.value_or(1), check.bound / 10) << "seed " << seed;
  }
}

TEST_P(Svd, EntriesNearTheEndsOfTheRangeAndBlocksOfEveryScale) {
  const double extreme = is_single(GetParam()) ? 1e35 : 1e300;
  Dense uneven = gaussian(200, 20, GetParam(), 3);
  for (Index i = 0; i < uneven.rows(); ++i) {
    for (Index j = 0; j < uneven.cols(); ++j)
      uneven.set(i, j, uneven.get(i, j) * std::pow(extreme, i / 80 - 1) * (i / 40 == 2 ? 0 : 1));
  }
  const Dense matrix = gaussian(200, 20, GetParam(), 2);
  for (const Dense& a : {matrix.times(extreme), matrix.times(1 / extreme), matrix.times(1e7), uneven}) {
    for (const bool left : {true, false}) {
      EXPECT_EQ(svd_faults(a, {.svd = {.left = left, .blocking = banded}}), "");
      EXPECT_EQ(svd_faults(a, {.workers = 2, .svd = {.left = left, .blocking = through_qr(40)}}), "");
    }
  }
}

TEST_P(Svd, ResumesInEveryStageWithOtherWorkers) {
  const Trial square{
      .resources = test_resources(mebibyte),
      .svd = {.blocking = Blocking{.tile = 6, .wide_band = 6, .band = 2, .block = 4, .chunk = 8, .leaf = 4, .slab = 2}},
      .interrupted = true};
  const Dense wide = gaussian(25, 31, GetParam(), 1);
  const Outcome outcome = decompose(wide, square);
  EXPECT_EQ(svd_faults(wide, square, outcome), "");
  EXPECT_EQ(outcome.stops,
            (std::set{Phase::dense_to_band, Phase::narrow_band, Phase::band_to_bidiagonal, Phase::vectors}));

  const Trial tall{.resources = test_resources(mebibyte), .svd = {.blocking = through_qr(20)}, .interrupted = true};
  const Dense narrow = gaussian(150, 9, GetParam(), 2);
  const Outcome by_blocks = decompose(narrow, tall);
  EXPECT_EQ(svd_faults(narrow, tall, by_blocks), "");
  EXPECT_EQ(by_blocks.stops, std::set{Phase::tall_qr});
}

TEST(SvdPlan, TakesTheQrForATallMatrixAndNamesTheSmallestBudget) {
  const Machine card{
      {.kind = DeviceKind::cuda, .device_bytes = 4 * gibibyte, .host_bytes = 64 * gibibyte, .threads = 16}};
  EXPECT_GE(plan_svd({.rows = 2'000'000, .cols = 2000}, {}, card).blocking.panel, 4000);
  EXPECT_GE(plan_svd({.rows = 2000, .cols = 2'000'000}, {}, card).blocking.panel, 4000);
  EXPECT_EQ(plan_svd({.rows = 90'000, .cols = 30'000}, {}, card).blocking.panel, 0);

  Machine small{{.device_bytes = mebibyte, .host_bytes = gibibyte}};
  const MatrixInfo matrix{.rows = 1'000'000, .cols = 300};
  const std::string message = refusal([&] { plan_svd(matrix, {}, small); });
  small.worker.device_bytes = std::stoll(message.substr(message.find("--device-memory") + 16)) * mebibyte;
  EXPECT_NO_THROW(plan_svd(matrix, {}, small)) << message;
  small.worker.device_bytes -= mebibyte;
  EXPECT_THROW(plan_svd(matrix, {}, small), Error);
}

TEST(SvdInput, NamesAnEntryThatIsNotFiniteWhicheverWayTheMatrixLies) {
  for (const auto& [rows, cols] : {std::pair{40, 20}, std::pair{20, 400}}) {
    Dense a = gaussian(rows, cols, ScalarType::float64, 1);
    a.set(3, 17, std::nan(""));
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "NaN at row 3, column 17", refusal([&] { decompose(a); }));
  }
}

}  // namespace
}  // namespace eigenstream::testing
