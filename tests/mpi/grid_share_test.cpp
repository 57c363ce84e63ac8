// How the grids of one node divide its cards, RAM and cores without meeting.
#include "mpi/grid_share.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

/// Those places of a node with `count` ranks, which all see `cards` cards.
std::vector<GridRank> pool_of(const std::vector<int>& places, int count, std::size_t cards) {
  std::vector<GridRank> ranks;
  for (const int place : places) {
    GridRank& rank = ranks.emplace_back(NodePlace{place, count});
    while (rank.cards.size() < cards) rank.cards.push_back(rank.cards.size());
  }
  return ranks;
}

TEST(GridShares, PoolsTogetherTakeEachCardAndTheNodeExactlyOnce) {
  for (const int count : {1, 2, 6, 16}) {
    for (const int cards : {1, 3, 4, 8}) {
      for (const int pools : {1, 2, 5}) {
        for (const bool interleaved : {false, true}) {
          std::map<int, std::vector<int>> members;
          for (int place = 0; place < count; ++place)
            members[interleaved ? place % pools : place * pools / count].push_back(place);
          std::vector<double> taken(cards);
          double node = 0;
          for (const auto& [pool, places] : members) {
            const auto ranks = pool_of(places, count, cards);
            std::vector<int> drivers(cards);
            for (Index self = 0; self < std::ssize(ranks); ++self) {
              for (const auto& card : GridShare::of(ranks, self).cards) {
                taken[card.index] += card.part;
                EXPECT_EQ(++drivers[card.index], 1);
              }
            }
            EXPECT_GT(std::ranges::count(drivers, 1), 0);
            node += GridShare::of(ranks, 0).part;
          }
          for (const double part : taken) EXPECT_NEAR(part, 1, 1e-12) << count << " " << cards << " " << pools;
          EXPECT_NEAR(node, 1, 1e-12);
        }
      }
    }
  }
}

TEST(GridShares, CardsThatTheLauncherHasDealtAreWhole) {
  const std::vector<GridRank> ranks{{{0, 8}, {10}}, {{1, 8}, {10}}, {{2, 8}, {11}}};
  EXPECT_EQ(GridShare::of(ranks, 0).cards.at(0).part, 1);
  EXPECT_FALSE(GridShare::of(ranks, 1).works());
  EXPECT_EQ(GridShare::of(ranks, 2).cards.at(0).part, 1);
  EXPECT_EQ(GridShare::of(ranks, 2).part, 3.0 / 8);
}

TEST(GridShares, WithoutAWordFromTheLauncherTheGridHasTheNode) {
  const auto ranks = pool_of({0, 0, 0, 0}, 0, 2);
  EXPECT_EQ(GridShare::of(ranks, 3).part, 1);
  EXPECT_EQ(GridShare::of(ranks, 2).cards.at(0).index, 1);
  EXPECT_FALSE(GridShare::of(ranks, 3).works());
  EXPECT_TRUE(GridShare::of(pool_of({0, 0}, 0, 0), 1).works());
}

TEST(GridShares, APoolsBudgetsAreItsPart) {
  ProcessFacts facts{.limits = {.available_bytes = 100 * gibibyte}};
  for (int core = 0; core < 16; ++core) facts.cores.set(core);
  GpuList cards{{{.ordinal = 0, .uuid = "a", .total_bytes = 80 * gibibyte},
                 {.ordinal = 1, .uuid = "b", .total_bytes = 80 * gibibyte}}};
  const MachineProbe whole{[&] { return facts; }, [&] { return cards; }, [](int /*ordinal*/) { return 79 * gibibyte; }};
  SelfCommunicator alone;
  const auto probe = GridShare::of(pool_of({6, 7}, 8, 2), 0).narrowed(whole);
  const auto workers = place_workers(alone, {}, probe).workers;
  ASSERT_EQ(workers.size(), 1U);
  EXPECT_EQ(workers[0].gpu, 1);
  EXPECT_EQ(workers[0].threads, 4);
  EXPECT_NEAR(static_cast<double>(workers[0].device_bytes) / gibibyte, 38.5, 1.5);
  EXPECT_NEAR(static_cast<double>(workers[0].host_bytes) / gibibyte, 22.5, 2.5);
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST(GridShares, SlurmListsTheCountsOfAllNodes) {
  if (find_node_place().count > 0) GTEST_SKIP() << "a launcher has started this test";
  setenv("SLURM_STEP_TASKS_PER_NODE", "4(x2),3,5(x10)", 1);
  setenv("SLURM_LOCALID", "2", 1);
  for (const auto& [node, count] : {std::pair{"0", 4}, {"1", 4}, {"2", 3}, {"12", 5}, {"13", 0}}) {
    setenv("SLURM_NODEID", node, 1);
    EXPECT_EQ(find_node_place().count, count) << node;
  }
  for (const char* name : {"SLURM_STEP_TASKS_PER_NODE", "SLURM_LOCALID", "SLURM_NODEID"}) unsetenv(name);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace eigenstream
