// The reduction to a band alone: its reflectors and its band give back the matrix.
#include <gtest/gtest.h>

#include "solver/to_band/to_band.hpp"
#include "tests/solver/stages.hpp"

namespace eigenstream::testing {
namespace {

double to_band_error(const Dense& a, bool singular, const Blocking& blocking) {
  StageRig rig(a.cols(), singular ? a.rows() : 0, a.type(), blocking);
  TiledMatrix matrix(rig.context, rig.solve.problem, blocking.tile);
  matrix.sweep(rig.context, {}, Access::overwrite, [&](Queue& /*queue*/, Range rows, Range cols, AnyView block) {
    rig.context.put(a.view()(rows, cols), block);
  });
  return rig.error_of(reduce_to_band(rig.solve, std::move(matrix)), a);
}

TEST(ToBand, AnyNumberOfHeldPanels) {
  for (const ScalarType type : all_types) {
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
      Dice dice(seed, type);
      const Index n = dice.between(2, 120);
      const Blocking blocking = dice.blocking();
      EXPECT_LT(to_band_error(random_hermitian(n, type, seed), false, blocking), 1) << seed;
      EXPECT_LT(to_band_error(gaussian(n + dice.between(0, 30), n, type, seed), true, blocking), 1) << seed;
    }
  }
}

TEST(ToBand, AnyGridOfWorkers) {
  for (const int workers : {2, 4, 6, 9}) {
    for (const ScalarType type : {ScalarType::float64, ScalarType::complex64}) {
      Dice dice(workers, type);
      const Index n = dice.between(40, 70);
      Trial run{.resources = test_resources(16 * mebibyte), .workers = workers};
      run.options.blocking = run.svd.blocking = dice.blocking();
      EXPECT_EQ(faults(random_hermitian(n, type, workers), run), "") << workers;
      EXPECT_EQ(svd_faults(gaussian(n + 9, n, type, workers), run), "") << workers;

      Dense ones(n, n, type);
      for (Index k = 0; k < n * n; ++k) ones.set(k % n, k / n, {1, 0});
      EXPECT_EQ(faults(ones, run), "") << workers;
    }
  }
}

TEST(ToBand, AWorkerReceivesLessOnALargerGrid) {
  constexpr Index n = 384;
  Trial run{.resources = test_resources(16 * mebibyte), .workers = 16};
  run.options.vectors = false;
  run.options.blocking = {.tile = 16, .wide_band = 16, .band = 16, .block = 16, .chunk = 64, .leaf = 16, .slab = 1};
  const Outcome outcome = solve(random_hermitian(n, ScalarType::float64, 1), run);
  EXPECT_TRUE(outcome.result.check.passed);
  EXPECT_GT(outcome.usage.network, n * n);
  EXPECT_LT(outcome.usage.network, 40 * n * n / 4);
}

}  // namespace
}  // namespace eigenstream::testing
