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

TEST(Chase, RelaysAmongAnyWorkersResumeAmongOthers) {
  for (const int workers : {2, 3, 5}) {
    for (const Index convoy : {1, 2, 6}) {
      const ScalarType type = all_types.at((workers + convoy) % all_types.size());
      Trial run{.workers = workers, .interrupted = convoy == 2};
      run.options.blocking = run.svd.blocking = {.tile = 24,
                                                 .wide_band = 6,
                                                 .band = 3,
                                                 .block = 6,
                                                 .chunk = 18,
                                                 .leaf = 12,
                                                 .slab = 40,
                                                 .narrowing_convoy = 3 * convoy,
                                                 .chase_convoy = 3 * convoy / 2};
      const Index n = 76 + workers + convoy;
      EXPECT_EQ(faults(random_hermitian(n, type, workers), run), "") << workers << " " << convoy;
      EXPECT_EQ(svd_faults(gaussian(n + 3, n, type, workers), run), "") << workers << " " << convoy;
    }
  }
}

TEST(Chase, ARelayKeepsAllItsWorkersBusy) {
  constexpr int team = 8;
  const ReflectorShape shape{.n = 100'000, .shift = 1, .length = 64};
  Relay relay(shape, shape.n, 2, {0, 4096}, 32, team);
  Index rounds = 0;
  Index turns = 0;
  for (auto round = relay.next_round(); !round.empty(); round = relay.next_round()) {
    ++rounds;
    turns += std::ssize(round);
  }
  EXPECT_GT(turns, rounds * team * 9 / 10);
}

}  // namespace
}  // namespace eigenstream::testing
