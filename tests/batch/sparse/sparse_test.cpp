// Batches of sparse systems through the library, on random problems in the checking mode. Residuals are taken from
// dense copies.
#include <gtest/gtest.h>

#include "batch/sparse/schedule.hpp"
#include "batch/sparse/solve.hpp"
#include "tests/support/sparse_draws.hpp"

namespace eigenstream::testing {
namespace {

using batch::Status;

/// Large entries on a random permutation, and so few others, some of them repeated, that there are many blocks.
struct RandomSystems {
  static constexpr Index count = 23;
  static constexpr Index sides = 2;

  RandomSystems(Draws& draws, int n) : pattern{n} {
    for (int i = 0; i < n; ++i) {
      pattern.places.push_back({i, i});
      std::swap(pattern.places[i].col, pattern.places[draws.below(i + 1)].col);
    }
    for (int k = draws.below(3 * n); k > 0; --k) pattern.places.push_back({draws.below(n), draws.below(n)});
    values = draws.matrix(std::ssize(pattern.places), count);
    for (Index k = 0; k < count; ++k) {
      for (int i = 0; i < n; ++i) values(i, k) += 8;
    }
    rhs = draws.matrix(n * sides, count);
    x = Entries(n * sides, count);
  }

  auto stack(Complex128* data, bool of_values, batch::Place place = batch::Place::host) const {
    const batch::StackShape shape{count, of_values ? values.rows() : pattern.order, of_values ? 1 : sides};
    return batch::dense_stack(data, shape, Order::row_major, place);
  }

  void expect_solved(Index k) const {
    Entries a(pattern.order, pattern.order);
    for (Index e = 0; e < values.rows(); ++e) a(pattern.places[e].row, pattern.places[e].col) += values(e, k);
    for (Index c = 0; c < sides; ++c) {
      const auto [residual, b_norm, x_norm] = norms_of(a, &x(c, k), &rhs(c, k), sides);
      EXPECT_LE(residual, 4e-15 * (8 * x_norm + b_norm)) << "system " << k;
    }
  }

  SparsePattern pattern;
  Entries values;
  Entries rhs;
  Entries x;
  std::array<Status, count> statuses{};
};

class SparseSolve : public ::testing::Test {
  void SetUp() override {
    if (EIGENSTREAM_HAS_KLU != 0) return;
    EXPECT_NE(refusal([] { SparseAnalysis({1, {{0, 0}}}); }).find("needs SuiteSparse"), std::string::npos);
    GTEST_SKIP() << "the build is without SuiteSparse";
  }
};

/// The CPU applies terms in turn, so only this shows that a GPU may apply a level's at once.
TEST_F(SparseSolve, NoTermOfALevelTouchesAnothersTarget) {
  for (int seed = 0; seed < 30; ++seed) {
    Draws draws(seed);
    const SparseAnalysis analysis(RandomSystems(draws, 1 + draws.below(120)).pattern);
    const sparse::Schedule& schedule = analysis.schedule();
    ASSERT_TRUE(schedule.has_programs());
    for (const auto* program : {&schedule.factor, &schedule.solve}) {
      std::vector<Index> written(schedule.slot_count(), -1);
      for (Index level = 0; level < program->level_count(); ++level) {
        const std::span terms(&program->terms[program->starts[level]],
                              program->starts[level + 1] - program->starts[level]);
        for (const sparse::Term& term : terms) {
          ASSERT_NE(std::exchange(written[term.target & ~sparse::Term::then_invert], level), level);
        }
        for (const sparse::Term& term : terms) {
          for (const sparse::Slot operand : {term.left, term.pivot, term.right}) ASSERT_NE(written[operand], level);
        }
      }
    }
  }
}

TEST_F(SparseSolve, SolvesRandomPatternsInChunksOnAnyNumberOfWorkers) {
  for (int seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    Draws draws(seed);
    RandomSystems systems(draws, 1 + draws.below(60));
    std::fill_n(&systems.values(0, 0), systems.values.rows(), 0);
    systems.rhs(0, 17) = std::numeric_limits<double>::infinity();
    const MemorySource samples(systems.values.view());
    const SparseAnalysis analysis(systems.pattern, &samples);
    const batch::StackShape chunk{3, analysis.order(), RandomSystems::sides};
    const Index budget = plan_sparse(analysis, chunk, ScalarType::complex128, false, {}, gibibyte).device_bytes;
    on_workers(1 + seed % 3, budget, seed, [&](Context& context) {
      const auto summary = solve_sparse(
          context, analysis, systems.stack(systems.values.data(), true), systems.stack(systems.rhs.data(), false),
          {systems.stack(systems.x.data(), false), {systems.statuses}}, {.mixed = seed % 2 == 1});
      EXPECT_EQ(summary.failed, 2);
      EXPECT_EQ(summary.redone, 2);
    });
    for (Index k = 0; k < RandomSystems::count; ++k) {
      EXPECT_EQ(systems.statuses[k], k == 0 ? Status::singular : k == 17 ? Status::not_finite : Status::good);
      if (systems.statuses[k] == Status::good) {
        systems.expect_solved(k);
      } else {
        EXPECT_TRUE(std::isnan(systems.x(1, k).re));
      }
    }
  }
}

TEST_F(SparseSolve, ReusesAnAnalysisForOperandsOnTheDevice) {
  Draws draws(1);
  RandomSystems systems(draws, 20);
  on_workers(1, mebibyte, 1, [&](Context& context) {
    const SparseAnalysis analysis(systems.pattern);
    const Workspace workspace(context, 256 * kibibyte);
    Layout layout(workspace.memory());
    const auto dense_like = [&](const Entries& matrix) {
      return View<Complex128>{layout.take<Complex128>(matrix.rows(), matrix.cols()).data, matrix.rows(), matrix.cols(),
                              matrix.rows()};
    };
    const auto values = dense_like(systems.values);
    const auto rhs = dense_like(systems.rhs);
    const auto x = dense_like(systems.x);
    for (Index step = 0; step < 2; ++step) {
      for (Index k = 0; k < RandomSystems::count; ++k) systems.values(step, k) += 1;
      if (step == 1) std::fill_n(&systems.values(0, 5), values.rows, 0);
      context.put(systems.values.view(), values);
      context.put(systems.rhs.view(), rhs);
      constexpr auto device = batch::Place::device;
      const auto summary = solve_sparse(context, analysis, systems.stack(values.data, true, device),
                                        systems.stack(rhs.data, false, device), {systems.stack(x.data, false, device)});
      context.get(x, systems.x.view());
      EXPECT_EQ(summary.failed, step);
      EXPECT_EQ(std::isnan(systems.x(0, 5).re), step == 1);
      systems.expect_solved(6);
    }
  });
}

}  // namespace
}  // namespace eigenstream::testing
