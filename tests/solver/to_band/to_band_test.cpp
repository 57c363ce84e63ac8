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

}  // namespace
}  // namespace eigenstream::testing
