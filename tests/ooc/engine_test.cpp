// The planner's promises, and the scheduler and tile store under random orders of their queues.
#include <gtest/gtest.h>

#include <mutex>
#include <numeric>
#include <random>

#include "ooc/algebra/blas.hpp"
#include "ooc/core/error.hpp"
#include "ooc/device/emulation.hpp"
#include "ooc/tiles/context.hpp"
#include "ooc/tiles/grid.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

Index count(const SweepPlan& plan, Step::Kind kind) { return std::ranges::count(plan.steps, kind, &Step::kind); }

/// The plan of the third pass over `tiles` tiles of one unit each, with room for `room`.
SweepPlan steady_cycle(Index tiles, Index room, Access access) {
  std::vector<std::vector<TileUse>> tasks;
  std::vector<TileId> order(tiles);
  std::iota(order.begin(), order.end(), 0);
  for (const TileId tile : order) tasks.push_back({{tile, 1, access}});
  SweepPlan plan;
  for (int pass = 0; pass < 3; ++pass) plan = plan_sweep(tasks, plan.residency, order, {0, room});
  return plan;
}

TEST(Planner, MovesNothingWhenEverythingFits) { EXPECT_EQ(steady_cycle(10, 10, Access::update).steps.size(), 10U); }

TEST(Planner, KeepsMostOfTheCacheOnACyclicSweep) {
  const SweepPlan plan = steady_cycle(30, 20, Access::update);
  EXPECT_LE(count(plan, Step::Kind::load), 30 - 20 + tiles_in_flight);
  EXPECT_EQ(count(plan, Step::Kind::store), count(plan, Step::Kind::load));
  EXPECT_EQ(count(steady_cycle(30, 20, Access::read), Step::Kind::store), 0);
}

TEST(Planner, NeverEvictsATileThatIsStillInFlight) {
  std::vector<Index> ran;
  for (const Step& step : steady_cycle(30, 5, Access::update).steps) {
    if (step.kind == Step::Kind::run) ran.push_back(step.subject);
    if (step.kind != Step::Kind::drop || ran.size() < 2) continue;
    EXPECT_NE(step.subject, ran.back());
    EXPECT_NE(step.subject, ran[ran.size() - 2]);
  }
  EXPECT_EQ(ran.size(), 30U);
}

// Each task adds one tile to another, and the host does the same to its own copies.
TEST(Scheduler, RandomTasksGiveTheSequentialResultThroughHostAndDisk) {
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    std::mt19937_64 random(seed);
    Resources resources = test_resources((40 + static_cast<Index>(random() % 100)) * kibibyte, seed);
    if (seed % 5 == 0) resources.checking_seed.reset();
    resources.host_bytes = (36 + static_cast<Index>(random() % 100)) * kibibyte;
    SelfCommunicator alone;
    Observer observer;
    Context context(resources, alone, observer);

    constexpr Index tiles = 40;
    constexpr Index rows = 64;
    std::vector<Tile> on_device(tiles);
    std::vector<double> expected(tiles);
    const auto renew = [&](Index t) {
      on_device[t] = Tile(context.scheduler(), rows, 1 + static_cast<Index>(random() % 32), ScalarType::float64,
                          t % 2 == 0 ? Traffic::every_sweep : Traffic::written_once);
      expected[t] = static_cast<double>(1 + random() % 9);
      context.scheduler().run(Task{{on_device[t].use(Access::overwrite)}, [&](Queue& queue) {
                                     const auto a = on_device[t].view().as<double>();
                                     launch(queue, {a.rows, a.cols}, kernels::Fill<double>{a, expected[t]});
                                   }});
    };
    for (Index t = 0; t < tiles; ++t) renew(t);

    for (int round = 0; round < 8; ++round) {
      Sweep sweep;
      for (int task = 0; task < 25; ++task) {
        const auto to = static_cast<Index>(random() % tiles);
        const Index from = (to + 1 + static_cast<Index>(random() % (tiles - 1))) % tiles;
        expected[to] += expected[from] * expected[from] / 4096;
        sweep.push_back(
            {{on_device[from].use(Access::read), on_device[to].use(Access::update)}, [&, from, to](Queue& queue) {
               const auto x = on_device[from].view().as<double>();
               const auto y = on_device[to].view().as<double>();
               const auto last = x.col_range({x.cols - 1, x.cols});
               for (const Range col : split({0, y.cols}, 1)) {
                 gemm<double>(queue, Op::plain, Op::plain, 1.0 / 4096, last, x.corner(1, 1), 1, y.col_range(col));
               }
             }});
      }
      context.scheduler().run(sweep);
      renew(static_cast<Index>(random() % tiles));
      if (round % 3 == 0) const Workspace passing(context, 20 * kibibyte);
    }

    for (Index t = 0; t < tiles; ++t) {
      context.scheduler().run(Task{{on_device[t].use(Access::read)}, [&](Queue& /*queue*/) {
                                     Matrix<double> got(rows, on_device[t].view().cols);
                                     context.get(on_device[t].view(), got.view());
                                     EXPECT_NEAR(got(0, 0), expected[t], 1e-12) << "seed " << seed;
                                     EXPECT_NEAR(got(rows - 1, got.cols() - 1), expected[t], 1e-12) << "seed " << seed;
                                   }});
    }
    const Usage usage = context.usage();
    EXPECT_GT(usage.disk_read, 0);
    EXPECT_LE(usage.device_peak, resources.device_bytes);
    EXPECT_LE(usage.host_peak, resources.host_bytes);
  }
}

/// Tiles of one page each, filled with their own numbers.
struct NumberedTiles {
  static constexpr Index rows = page_bytes / sizeof(double);

  NumberedTiles(Context& owner, Index count) : context(owner) {
    for (Index t = 0; t < count; ++t) {
      tiles.emplace_back(context.scheduler(), rows, 1, ScalarType::float64, Traffic::every_sweep);
    }
    sweep(Access::overwrite, [](Queue& queue, Index t, View<double> a) {
      launch(queue, {a.rows}, kernels::Fill<double>{a, static_cast<double>(t)});
    });
  }

  void sweep(Access access, const std::function<void(Queue&, Index, View<double>)>& work) {
    Sweep tasks;
    for (Index t = 0; t < std::ssize(tiles); ++t) {
      tasks.push_back(
          {{tiles[t].use(access)}, [&, t](Queue& queue) { work(queue, t, tiles[t].view().as<double>()); }, 1});
    }
    context.scheduler().run(tasks);
  }

  /// Those before `doubled` hold twice their numbers.
  void check(Index doubled = 0) {
    sweep(Access::read, [&](Queue& /*queue*/, Index t, View<double> a) {
      Matrix<double> got(rows, 1);
      context.get(a, got.view());
      EXPECT_EQ(got(rows - 1, 0), t < doubled ? 2 * t : t);
    });
  }

  Context& context;
  std::vector<Tile> tiles;
};

Resources small_budgets(Index host_pages = 64) {
  Resources resources = test_resources(8 * page_bytes);
  resources.host_bytes = host_pages * page_bytes;
  return resources;
}

/// Takes slots whose work is still queued, which is when an extended ring grows.
void keep_ring_busy(Context& context) {
  for (int turn = 0; turn < 100; ++turn) {
    auto& slot = context.staging().next();
    context.compute().run_on_host([] {});
    slot.free = context.compute().record();
  }
}

TEST(HostBudget, TransfersHaveTheirBuffersWhoeverTakesTheRest) {
  for (const Index pages : {smallest_host_bytes() / page_bytes, Index{10}, Index{64}}) {
    for (const bool ring_first : {false, true}) {
      SelfCommunicator alone;
      Observer observer;
      Context context(small_budgets(pages), alone, observer);
      context.staging().extend(context.spare_host_bytes());
      if (ring_first) keep_ring_busy(context);
      NumberedTiles numbered(context, 100);
      keep_ring_busy(context);
      numbered.check();
      EXPECT_GT(context.usage().disk_read, 0);
      EXPECT_LE(context.usage().host_peak, pages * page_bytes);
    }
  }
}

TEST(HostBudget, AnExtendedRingLeavesRoomForTilesAndShrinksAfterItsStage) {
  SelfCommunicator alone;
  Observer observer;
  Context context(small_budgets(), alone, observer);
  const Index spare = context.spare_host_bytes();
  {
    const Workspace stage(context, page_bytes);
    context.staging().extend(spare);
    NumberedTiles numbered(context, spare / page_bytes - 4);
    keep_ring_busy(context);
    numbered.check();
  }
  EXPECT_EQ(context.usage().disk_written, 0);
  EXPECT_EQ(context.spare_host_bytes(), spare);
}

/// Throws at the call with that number.
TEST(HostBudget, MemoryThatIsPinnedAheadServesLaterAndStaysWithinTheBudget) {
  struct CountingDevice final : Device {
    Queue& queue(Lane /*lane*/) override { throw std::logic_error("a pool needs no queue"); }
    std::span<std::byte> arena() override { return {}; }
    void pin(std::span<std::byte> memory) override {
      const std::lock_guard lock(mutex);
      ++pins;
      most = std::max(most, pinned += std::ssize(memory));
    }
    void unpin(std::span<std::byte> memory) noexcept override {
      const std::lock_guard lock(mutex);
      pinned -= std::ssize(memory);
    }
    std::mutex mutex;
    Index pins = 0;
    Index pinned = 0;
    Index most = 0;
  } device;
  {
    HostPool pool(device, 1);
    pool.start(10 * page_bytes);
    for (int i = 0; i < 5; ++i) pool.prepare(3 * page_bytes);
    const HostPool::Buffer expected = pool.allocate(3 * page_bytes);
    const HostPool::Buffer other = pool.allocate(7 * page_bytes);
    EXPECT_TRUE(expected && other);
  }
  EXPECT_EQ(device.pins, 4);
  EXPECT_EQ(device.most, 10 * page_bytes);
  EXPECT_EQ(device.pinned, 0);
}

struct Canceller : Observer {
  void stage_started(const std::string& /*stage*/) override { count(); }
  void stage_finished(const std::string& /*stage*/, double /*seconds*/) override { count(); }
  void advanced(const std::string& /*stage*/, double share) override {
    count();
    progress += share;
  }
  void count() {
    if (calls++ == cancel_at) throw Error(ExitCode::interrupted, "cancelled");
  }

  Index calls = 0;
  Index cancel_at = -1;
  double progress = 0;
};

TEST(Cancelling, LeavesTilesAsTheTasksThatRanLeftThem) {
  SelfCommunicator alone;
  Canceller observer;
  Context context(small_budgets(), alone, observer);
  auto numbered = context.stage("fill", [&] { return NumberedTiles(context, 100); });
  observer.cancel_at = observer.calls + 30;
  Index doubled = 0;
  const auto twice = [&](Queue& queue, Index /*t*/, View<double> a) {
    copy<double>(queue, a, a, 2);
    ++doubled;
  };
  EXPECT_THROW(numbered.sweep(Access::update, twice), Error);
  EXPECT_LT(doubled, 100);
  observer.progress = 0;
  context.stage("check", [&] { numbered.check(doubled); });
  EXPECT_EQ(observer.progress, 100);
}

TEST(Equipment, IsKeptUntilItFailsOrNoLongerSuits) {
  SelfCommunicator alone;
  Observer observer;
  Equipment kept;
  // Only a device that is kept still holds what the last context left on it.
  const auto finds_mark = [&](const Resources& resources, bool fail = false) {
    Context context(resources, alone, observer, &kept);
    const auto mark = Layout(context.device().arena()).take<double>(1, 1);
    Matrix<double> got(1, 1);
    context.get(mark, got.view());
    NumberedTiles(context, 100).check();
    EXPECT_LE(context.usage().host_peak, resources.host_bytes);
    context.device().synchronize();
    launch(context.compute(), {}, kernels::Fill<double>{mark, 0.5});
    if (fail) context.compute().run_on_host([] { throw machine_error("the disk is full"); });
    return got(0, 0) == 0.5;
  };
  Resources resources = small_budgets();
  resources.kind = DeviceKind::cpu;
  EXPECT_FALSE(finds_mark(resources));
  resources.host_bytes /= 2;
  EXPECT_TRUE(finds_mark(resources, true));
  EXPECT_FALSE(finds_mark(resources));
  resources.device_bytes *= 2;
  EXPECT_FALSE(finds_mark(resources));
}

TEST(Emulation, PiecesAreSafeFitTheWorkspaceAndAddUpToTheProduct) {
  std::mt19937_64 random(1);
  const auto side = [&] { return 512 + static_cast<Index>(random() % (random() % 2 == 0 ? 70'000 : 3000)); };
  const Pages space(4 * mebibyte);  // never touched: only the places of the pieces matter
  for (int trial = 0; trial < 40; ++trial) {
    const ScalarType type = trial % 2 == 0 ? ScalarType::float64 : ScalarType::complex128;
    const Index workspace = emulation_workspace_bytes(
        {.kind = DeviceKind::cuda, .device_bytes = gibibyte << (trial % 7), .emulated_fp64 = true});
    const Index m = side();
    const Index n = side();
    const Index k = side();
    // With a leading dimension of 1 a piece's offset is the sum of its first row and column.
    const auto matrix = [&](Index rows, Index cols) { return AnyView{space.bytes().data(), rows, cols, 1, type}; };
    const auto offset = [&](AnyConstView piece) { return (piece.data - space.bytes().data()) / size_of(type); };
    const bool adjoint = trial % 4 < 2;
    const Op op = adjoint ? Op::adjoint : Op::plain;
    const Product whole{
        op, op, 2, adjoint ? matrix(k, m) : matrix(m, k), adjoint ? matrix(n, k) : matrix(k, n), 3, matrix(m, n)};
    Index terms = 0;
    Index scaled = 0;
    for (const Product& piece : emulated_pieces(whole, workspace)) {
      const Index rows = piece.c.rows;
      const Index cols = piece.c.cols;
      const bool first = offset(piece.a) + offset(piece.b) == offset(piece.c);
      ASSERT_EQ(piece.beta, first ? 3 : 1);
      ASSERT_EQ(adjoint ? piece.a.cols : piece.a.rows, rows);
      ASSERT_EQ(adjoint ? piece.b.rows : piece.b.cols, cols);
      ASSERT_LT(2 * rows * cols + rows, Index{1} << 32);
      ASSERT_LE(emulation_bytes_needed(rows, cols, piece.inner(), type), workspace);
      terms += rows * cols * piece.inner();
      scaled += first ? rows * cols : 0;
    }
    EXPECT_EQ(terms, m * n * k);
    EXPECT_EQ(scaled, m * n);
  }
}

TEST(CheckingMode, ShowsAMissingWait) {
  const auto copies_what_was_written = [](std::uint64_t seed, bool wait) {
    const auto device = make_device({.device_bytes = 4 * kibibyte, .checking_seed = seed});
    const auto a = Layout(device->arena()).take<double>(1, 1);
    Matrix<double> got(1, 1);
    launch(device->queue(Lane::compute), {}, kernels::Fill<double>{a, 7});
    if (wait) device->queue(Lane::download).wait(device->queue(Lane::compute).record());
    device->queue(Lane::download).copy(a, got.view());
    device->synchronize();
    return got(0, 0) == 7;
  };
  int caught = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_TRUE(copies_what_was_written(seed, true));
    caught += copies_what_was_written(seed, false) ? 0 : 1;
  }
  EXPECT_GT(caught, 2);
}

TEST(Device, AFailureOfQueuedHostWorkReachesTheNextWait) {
  const auto device = make_device(test_resources(mebibyte, std::nullopt));
  device->queue(Lane::disk).run_on_host([] { throw machine_error("the disk is full"); });
  EXPECT_THROW(device->synchronize(), Error);
}

TEST(Grid, EveryEntryOfTheTriangleHasOneOwner) {
  constexpr Index n = 23;
  for (const int workers : {1, 2, 4, 6, 7, 50}) {
    Matrix<int> owners(n, n);
    for (int rank = 0; rank < workers; ++rank) {
      for (const StripShape& strip : lower_strips(n, 4, Grid::of(workers, rank))) {
        for (const auto& run : strip.runs) {
          for (Index e = 0; e < run.rows.size() * strip.cols.size(); ++e) {
            ++owners(run.rows.begin + e % run.rows.size(), strip.cols.begin + e / run.rows.size());
          }
        }
      }
    }
    for (Index e = 0; e < n * n; ++e) ASSERT_EQ(owners(e % n, e / n), e % n / 4 >= e / n / 4 ? 1 : 0) << workers;
  }
}

}  // namespace
}  // namespace eigenstream::testing
