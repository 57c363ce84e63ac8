// What the solver refuses, and how it plans.
#include <gtest/gtest.h>

#include "ooc/core/error.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

std::string refusal_of(const Dense& matrix, const Trial& run = {}) {
  return refusal([&] { solve(matrix, run); });
}

/// In ordinary and in pinned memory.
class Entries : public ::testing::TestWithParam<bool> {
 protected:
  const Trial small_tiles{
      .options = {.blocking =
                      Blocking{.tile = 16, .wide_band = 8, .band = 8, .block = 8, .chunk = 8, .leaf = 8, .slab = 64}},
      .pinned = GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Memory, Entries, ::testing::Bool());

TEST_P(Entries, NamesAnEntryThatIsNotFiniteWhereverItIs) {
  for (const auto& [i, j] : {std::pair<Index, Index>{70, 3}, {3, 70}, {5, 5}, {4, 6}}) {
    for (const double bad : {std::nan(""), -std::numeric_limits<double>::infinity()}) {
      Dense matrix = random_hermitian(80, ScalarType::complex128, 1);
      matrix.set(i, j, {1, bad});
      Trial run = small_tiles;
      run.workers = i == 3 ? 4 : 1;
      const std::string place = " at row " + std::to_string(i) + ", column " + std::to_string(j);
      EXPECT_MENTIONS(refusal_of(matrix, run), (std::isnan(bad) ? "NaN" : "Inf") + place);
    }
  }
}

TEST_P(Entries, AsymmetryIsRefusedUnlessATriangleIsChosen) {
  for (const ScalarType type : all_types) {
    const Dense clean = random_hermitian(80, type, 1);
    for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
      Dense matrix = clean;
      const auto spoil = [&](Index i, Index j, Complex128 value) {
        triangle == Triangle::lower ? matrix.set(j, i, value) : matrix.set(i, j, value);
      };
      spoil(60, 7, clean.get(60, 7) + Complex128{100});
      Trial run = small_tiles;
      run.workers = 2;
      EXPECT_MENTIONS(refusal_of(matrix, run), "row 60, column 7");
      EXPECT_MENTIONS(refusal_of(matrix, run), "--triangle");

      spoil(9, 8, std::nan(""));
      spoil(70, 8, std::nan(""));
      run.options.triangle = triangle;
      EXPECT_EQ(faults(clean, run, solve(matrix, run)), "");
    }
  }
}

TEST_P(Entries, AsymmetryWithinRoundingIsAccepted) {
  Dense matrix = random_hermitian(80, ScalarType::float64, 1);
  matrix.set(2, 50, matrix.get(2, 50) + Complex128{4e-15});
  EXPECT_EQ(faults(matrix, small_tiles), "");
}

TEST_P(Entries, AComplexDiagonalIsNotHermitian) {
  Dense matrix = random_hermitian(10, ScalarType::complex64, 1);
  matrix.set(4, 4, {1, 1});
  EXPECT_MENTIONS(refusal_of(matrix, small_tiles), "not Hermitian: the entry at row 4, column 4");
}

TEST_P(Entries, AnyScaleIsSolved) {
  for (const double scale : {1e-300, 1e-100, 1e100, 1e300}) {
    EXPECT_EQ(faults(random_hermitian(40, ScalarType::complex128, 1).times(scale), small_tiles), "") << scale;
    const Trial tall{.svd = {.blocking = Blocking{.tile = 16,
                                                  .wide_band = 8,
                                                  .band = 8,
                                                  .block = 8,
                                                  .chunk = 8,
                                                  .leaf = 8,
                                                  .slab = 64,
                                                  .panel = 30}},
                     .pinned = GetParam()};
    EXPECT_EQ(svd_faults(gaussian(100, 10, ScalarType::float64, 1).times(scale), tall), "") << scale;
  }
}

TEST(Input, APinnedMatrixIsComparedWithItsMirrorImageOnTheDevice) {
  const Dense matrix = random_hermitian(300, ScalarType::float64, 1);
  const Index bytes = matrix.rows() * matrix.cols() * size_of(matrix.type());
  EXPECT_GE(solve(matrix, {.pinned = true}).usage.to_device - solve(matrix).usage.to_device, bytes / 4);
}

TEST(Input, AMatrixInTheDevicesMemoryDoesNotPassThroughTheHost) {
  const ScalarType type = ScalarType::complex128;
  const Dense hermitian = random_hermitian(90, type, 1);
  const Blocking tiles{.tile = 32, .wide_band = 8, .band = 8, .block = 8, .chunk = 8, .leaf = 8, .slab = 64};
  const auto bytes = [&](const Dense& matrix) { return matrix.rows() * matrix.cols() * size_of(type); };
  for (const Grain order : {Grain::columns, Grain::rows}) {
    for (const Triangle triangle : {Triangle::both, Triangle::lower, Triangle::upper}) {
      Dense matrix = hermitian;
      if (triangle != Triangle::both) matrix.set(triangle == Triangle::lower ? 3 : 70, 40, std::nan(""));
      Trial run{.options = {.triangle = triangle, .blocking = tiles}};
      const Index from_host = solve(matrix, run).usage.to_device;
      run.resident = order;
      const Outcome outcome = solve(matrix, run);
      EXPECT_EQ(faults(hermitian, run, outcome), "");
      EXPECT_GE(from_host - outcome.usage.to_device, bytes(matrix) / 2);
    }
    for (const auto& [rows, cols] : {std::pair<Index, Index>{70, 50}, {50, 70}, {600, 20}, {20, 600}}) {
      const Dense matrix = gaussian(rows, cols, type, 2);
      Trial run{.svd = {.blocking = tiles}};
      run.svd.blocking->panel = std::max(rows, cols) > 100 ? 100 : 0;
      const Index from_host = decompose(matrix, run).usage.to_device;
      run.resident = order;
      const Outcome outcome = decompose(matrix, run);
      EXPECT_EQ(svd_faults(matrix, run, outcome), "");
      EXPECT_GE(from_host - outcome.usage.to_device, bytes(matrix));
    }
  }
}

TEST(Input, TheDiagonalOfAMatrixInTheDevicesMemoryShowsItsScaling) {
  Dense matrix = random_hermitian(40, ScalarType::float64, 1);
  for (Index j = 0; j < 40; ++j) {
    for (Index i = 0; i < 40; ++i) {
      const double entry = matrix.get(i, j).re + (i == j ? 40 : 0);
      matrix.set(i, j, {std::ldexp(entry, -narrow(i + j)), 0});
    }
  }
  const SolverResult result = solve(matrix, {.resident = Grain::rows}).result;
  EXPECT_GT(result.passes.size(), 1U);
  EXPECT_EQ(result.values, solve(matrix).result.values);
}

TEST(Input, SinglePrecisionRefusesWhatItCannotHold) {
  const Dense matrix = random_hermitian(10, ScalarType::float64, 1);
  const Trial single{.type = ScalarType::float32};
  EXPECT_EQ(faults(matrix, single), "");
  EXPECT_MENTIONS(refusal_of(matrix.times(1e60), single), "--precision double");
  EXPECT_MENTIONS(refusal_of(matrix.times(1e-60), single), "--precision double");
  EXPECT_MENTIONS(refusal_of(random_hermitian(100, ScalarType::float32, 1).times(5e37)), "largest value");
}

TEST(Input, ShapesAndSubsets) {
  EXPECT_MENTIONS(refusal_of(Dense(3, 4, ScalarType::float64)), "not square");
  EXPECT_MENTIONS(refusal_of(Dense(0, 0, ScalarType::float64)), "has 0 rows");
  const Dense matrix(5, 5, ScalarType::float64);
  EXPECT_MENTIONS(refusal_of(matrix, {.options = {.subset = {Subset::Kind::largest, 6}}}), "1 to 5");
  EXPECT_MENTIONS(refusal_of(matrix, {.options = {.subset = {Subset::Kind::index, 0, {2, 6}}}}), "J <= 5");
}

TEST(Plan, TheSmallestBudgetThatItNamesWorksAndNoSmallerOneDoes) {
  const Dense matrix = random_hermitian(420, ScalarType::complex128, 1);
  for (const Method method : {Method::direct, Method::vendor}) {
    Trial run{.options = {.method = method}, .resources = test_resources(64 * kibibyte)};
    const std::string message = refusal_of(matrix, run);
    const std::string flag = "--device-memory ";
    ASSERT_NE(message.find(flag), std::string::npos) << message;
    run.resources.device_bytes = std::stoll(message.substr(message.find(flag) + flag.size())) * mebibyte;
    EXPECT_EQ(faults(matrix, run), "");
    run.resources.device_bytes -= mebibyte;
    EXPECT_MENTIONS(refusal_of(matrix, run), "too small");
  }
}

SolverPlan plan_for(Index n, Index device_bytes, int workers = 1) {
  const Resources card{
      .kind = DeviceKind::cuda, .device_bytes = device_bytes, .host_bytes = 100 * gibibyte, .threads = 16};
  return plan_eig({.rows = n, .cols = n}, {}, {card, workers});
}

TEST(Plan, AutoTakesTheVendorOnlyForTinyMatrices) {
  EXPECT_EQ(plan_for(10, 75 * gibibyte).method, Method::vendor);
  for (const Index n : {100, 3000, 30'000}) EXPECT_EQ(plan_for(n, 75 * gibibyte).method, Method::direct);
}

TEST(Plan, OneStageIsForASmallMatrixThatIsWholeOnOneCard) {
  EXPECT_TRUE(plan_for(2000, 75 * gibibyte).blocking.one_stage());
  EXPECT_FALSE(plan_for(2000, 48 * mebibyte).blocking.one_stage());
  EXPECT_FALSE(plan_for(2000, 75 * gibibyte, 2).blocking.one_stage());
  EXPECT_FALSE(plan_for(5000, 75 * gibibyte).blocking.one_stage());
}

TEST(Plan, ACheckpointBeforeTheReductionFixesNoBand) {
  const Resources card{.kind = DeviceKind::cuda, .device_bytes = gibibyte, .host_bytes = gibibyte, .threads = 16};
  EigOptions options{.generalized = true};
  options.resume = {.phase = Phase::reduce_overlap, .column = 256, .wide_band = 1, .band = 1, .panel = 256};
  EXPECT_TRUE(plan_eig({.rows = 1000, .cols = 1000}, options, {card}).blocking.one_stage());
  EXPECT_FALSE(plan_eig({.rows = 1000, .cols = 1000}, options, {card, 2}).blocking.one_stage());
}

TEST(Plan, StreamingWidensTheBand) {
  EXPECT_FALSE(plan_for(50'000, 75 * gibibyte).streamed);
  const SolverPlan streamed = plan_for(50'000, 4 * gibibyte);
  EXPECT_TRUE(streamed.streamed);
  EXPECT_GE(streamed.blocking.wide_band, 512);
}

TEST(Plan, SizesPast32BitsStayExact) {
  for (const Index n : {46'341, 65'536, 1'000'000}) {
    const SolverPlan plan = plan_for(n, 75 * gibibyte, 64);
    EXPECT_GE(plan.usage.from_device, n * n * 8);
    EXPECT_LE(plan.usage.device_peak, 75 * gibibyte);
  }
}

}  // namespace
}  // namespace eigenstream::testing
