// The reduction to a band alone: its reflectors and its band give back the matrix.
#include <gtest/gtest.h>

#include <set>

#include "ooc/comm/team.hpp"
#include "solver/to_band/cost.hpp"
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
  for (const int workers : {2, 4, 6, 9, 18}) {
    for (const ScalarType type : {ScalarType::float64, ScalarType::complex64}) {
      Dice dice(workers, type);
      const Index n = dice.between(40, 70);
      Trial run{.resources = test_resources(16 * mebibyte), .workers = workers};
      Blocking blocking = dice.blocking();
      blocking.look_ahead = is_complex_type(type) == (workers % 4 == 0);
      run.options.blocking = run.svd.blocking = blocking;
      EXPECT_EQ(faults(random_hermitian(n, type, workers), run), "") << workers;
      EXPECT_EQ(svd_faults(gaussian(n + 9, n, type, workers), run), "") << workers;

      Dense ones(n, n, type);
      for (Index k = 0; k < n * n; ++k) ones.set(k % n, k / n, {1, 0});
      EXPECT_EQ(faults(ones, run), "") << workers;
    }
  }
}

/// The panels are so narrow that every worker has more rows than columns, and every level of the tree factors them.
TEST(ToBand, PanelsOfAnyRankOnManyWorkers) {
  constexpr Index n = 130;
  Trial run{.resources = test_resources(16 * mebibyte), .workers = 18};
  run.options.blocking = {
      .tile = 8, .wide_band = 3, .band = 3, .block = 24, .chunk = 48, .leaf = 16, .slab = 8, .look_ahead = true};
  Dense ones(n, n, ScalarType::complex128);
  for (Index k = 0; k < n * n; ++k) ones.set(k % n, k / n, {1, 0});
  EXPECT_EQ(faults(ones, run), "");
  EXPECT_EQ(faults(random_hermitian(n, ScalarType::complex128, 1), run), "");
}

TEST(ToBand, NoWorkerHasRoomForAWholePanel) {
  const Blocking blocking{.tile = 1024, .wide_band = 64, .band = 64, .block = 1024};
  for (const Index long_side : {0, 1'000'000}) {
    const ProblemSize problem{.n = 1'000'000, .vectors = 1'000'000, .workers = 256, .long_side = long_side};
    EXPECT_LT(to_band_footprint(problem, blocking).workspace, problem.n * blocking.wide_band * size_of(problem.type));
  }
}

/// Counts the exchanges of the given name during which a task runs on the compute lane.
class OverlapCounter final : public Observer {
 public:
  bool traces() const override { return true; }
  void traced(const Span& span) noexcept override { spans_.push_back(span); }

  Index beside_products(const std::string& name) const {
    return std::ranges::count_if(spans_, [&](const Span& exchange) {
      return exchange.track == Track::network && exchange.name == name &&
             std::ranges::any_of(spans_, [&](const Span& task) {
               return task.track == Track::compute && task.begin < exchange.end && exchange.begin < task.end;
             });
    });
  }

 private:
  std::vector<Span> spans_;
};

/// The checking mode interleaves the lanes in an order that the events allow and the seed fixes, whatever the clock.
/// Few orders keep an update unfinished until a panel's later exchanges, so every worker tries its own.
TEST(ToBand, TheTraceShowsPanelsTravellingBesideProducts) {
  const Dense a = random_hermitian(200, ScalarType::float64, 1);
  const MemorySource source(a.view());
  constexpr int count = 4;
  for (const bool look_ahead : {false, true}) {
    const Blocking blocking{
        .tile = 8, .wide_band = 4, .band = 4, .block = 8, .chunk = 64, .leaf = 16, .slab = 1, .look_ahead = look_ahead};
    const EigOptions options{.vectors = false, .method = Method::direct, .blocking = blocking};
    std::set<std::string> unseen{"sum to shares", "stack triangles", "spread panel"};
    for (int round = 0; round < (look_ahead ? 25 : 1) && !unseen.empty(); ++round) {
      std::array<OverlapCounter, count> counters;
      SelfCommunicator process;
      run_team(process, count, [&](Communicator& workers, int index) {
        Resources resources = test_resources(16 * mebibyte, round * count + index);
        resources.kind = DeviceKind::cpu;
        Context context(resources, workers, counters.at(index));
        const SolverPlan plan = plan_eig(source.info(), options, {resources, count});
        EXPECT_TRUE(solve_eig(context, source, {}, options, plan).check.passed);
      });
      for (const OverlapCounter& counter : counters)
        std::erase_if(unseen, [&](const std::string& name) { return counter.beside_products(name) > 0; });
    }
    EXPECT_EQ(unseen.size(), look_ahead ? 0 : 3);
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
