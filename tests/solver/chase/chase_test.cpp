// The narrowing and the last chase alone: their reflectors and their result give back the band.
#include <gtest/gtest.h>

#include "solver/chase/final_chase.hpp"
#include "solver/chase/narrow_band.hpp"
#include "tests/solver/stages.hpp"

namespace eigenstream::testing {
namespace {

double chase_error(Reduced (*stage)(Solve&, Band), Index Blocking::* width, ScalarType type, std::uint64_t seed) {
  Dice dice(seed, type);
  const Index n = dice.between(50, 120);
  const bool singular = seed % 2 == 1;
  StageRig rig(n, singular ? n : 0, type, dice.blocking());
  Dense entries = gaussian(rig.plan.blocking.*width + 1, n, type, seed);
  for (Index j = 0; j < n; ++j) entries.set(0, j, {entries.get(0, j).re, 0});
  Band band{empty_band(rig.solve, entries.rows() - 1)};
  band.columns.store(rig.context, {0, n}, [&](Queue& /*queue*/, Range /*rows*/, Range cols, AnyView part) {
    rig.context.put(entries.view().col_range(cols), part);
  });
  const Dense before = rig.matrix_of(rig.lower_band(band));
  return rig.error_of(stage(rig.solve, std::move(band)), before);
}

TEST(Chase, TheNarrowingAndTheLastChase) {
  for (const ScalarType type : all_types) {
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
      EXPECT_LT(chase_error(narrow_band, &Blocking::wide_band, type, seed), 1) << seed;
      EXPECT_LT(chase_error(chase_to_diagonals, &Blocking::band, type, seed), 1) << seed;
    }
  }
}

}  // namespace
}  // namespace eigenstream::testing
