// Placement on described machines, with threads standing in for ranks.
#include "mpi/placement.hpp"

#include <random>

#include "mpi/shares.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/units.hpp"
#include "ooc/io/file.hpp"
#include "tests/mpi/processes.hpp"

namespace eigenstream {
namespace {

constexpr Index card_bytes = 80 * gibibyte;
constexpr Index node_bytes = 256 * gibibyte;

struct Rank {
  std::vector<int> cards;  ///< what CUDA_VISIBLE_DEVICES shows of the node's
  std::uint64_t node = 0;
  CoreSet cores = 0xfff;
  bool nccl = false;
};

std::vector<Placement> place(const std::vector<Rank>& ranks, const ResourceRequest& request = {}) {
  std::vector<Placement> placements(ranks.size());
  SelfCommunicator self;
  run_team(self, narrow(ranks.size()), [&](Communicator& processes, int index) {
    const Rank& rank = ranks[index];
    GpuList list{.why_none = "no driver"};
    for (const int card : rank.cards) list.gpus.push_back({narrow(list.gpus.size()), "H100", std::to_string(card)});
    placements[index] = place_workers(
        processes, request,
        {[&] { return ProcessFacts{rank.node, rank.cores, 12, 0, {node_bytes}}; }, [&] { return list; },
         [](int /*ordinal*/) { return card_bytes; }, [&] { return rank.nccl ? "" : "it is not installed"; }});
  });
  return placements;
}

using Ordinals = std::vector<std::vector<int>>;

Ordinals ordinals(const std::vector<Placement>& placements) {
  Ordinals all;
  for (const auto& placement : placements) {
    auto& mine = all.emplace_back();
    for (const auto& worker : placement.workers) mine.push_back(worker.kind == DeviceKind::cuda ? worker.gpu : -1);
  }
  return all;
}

TEST(Placement, SharesOutTheCardsOfEachNode) {
  const Rank first{{0, 1, 2, 3}, 0};
  const Rank second{{0, 1, 2, 3}, 1};
  EXPECT_EQ(ordinals(place({first})), (Ordinals{{0, 1, 2, 3}}));
  const auto placements = place({first, second, first, second, second});
  EXPECT_EQ(ordinals(placements), (Ordinals{{0, 1}, {0}, {2, 3}, {1}, {2, 3}}));
  EXPECT_EQ(placements[3].total_workers, 8);
  EXPECT_EQ(placements[3].nodes, 2);
  EXPECT_EQ(placements[3].smallest.threads, 2);
  EXPECT_EQ(placements[3].smallest.host_bytes, placements[4].workers[0].host_bytes);
}

TEST(Placement, TellsACardOfItsOwnFromASharedOneWithTheSameOrdinal) {
  const auto placements = place({{{0}}, {{1}}, {{1}}});
  EXPECT_EQ(ordinals(placements), (Ordinals{{0}, {0}, {0}}));
  EXPECT_GT(placements[0].workers[0].device_bytes, 0.95 * card_bytes);
  EXPECT_LT(placements[1].workers[0].device_bytes, card_bytes / 2);
  EXPECT_GT(placements[1].workers[0].device_bytes, 0.45 * card_bytes);
}

TEST(Placement, TakesNcclBetweenWorkersWithCardsOfTheirOwn) {
  const Rank first{.cards = {0}, .nccl = true};
  const Rank second{.cards = {1}, .nccl = true};
  const Resources chosen = place({first, second}, {.device_bytes = 8 * gibibyte})[1].smallest;
  EXPECT_EQ(chosen.transport, Transport::nccl);
  EXPECT_EQ(chosen.device_bytes, 8 * gibibyte - nccl_bytes);

  const auto transport = [](const std::vector<Rank>& ranks, const ResourceRequest& request = {}) {
    return place(ranks, request)[0].workers[0].transport;
  };
  EXPECT_EQ(transport({first}), Transport::none);
  EXPECT_EQ(transport({{.cards = {0, 1}, .nccl = true}}), Transport::nccl);
  EXPECT_EQ(transport({{.cards = {0, 1}}}), Transport::threads);
  EXPECT_EQ(transport({{.cards = {0, 1}, .nccl = true}}, {.transport = Transport::threads}), Transport::threads);
  EXPECT_TRUE(says(error_of([&] { place({first, second}, {.transport = Transport::threads}); }), "several ranks"));
  EXPECT_EQ(transport({first, second, second}), Transport::mpi);
  EXPECT_EQ(transport({first, {{1}}}), Transport::mpi);
  EXPECT_EQ(transport({first, second}, {.device_bytes = 2 * gibibyte}), Transport::mpi);
  EXPECT_EQ(transport({first, second}, {.transport = Transport::mpi}), Transport::mpi);
  EXPECT_TRUE(says(error_of([&] { place({first, {{1}}}, {.transport = Transport::nccl}); }), "not installed"));
  EXPECT_TRUE(says(error_of([&] { place({first, first}, {.transport = Transport::nccl}); }), "share a card"));
}

TEST(Placement, FollowsTheFlags) {
  const auto two = place({{{0, 1}}}, {.gpus = {1, 1}, .device_bytes = gibibyte, .host_bytes = 10, .threads = 6});
  EXPECT_EQ(ordinals(two), (Ordinals{{1, 1}}));
  EXPECT_EQ(two[0].smallest.device_bytes, gibibyte);
  EXPECT_EQ(two[0].smallest.host_bytes, 5);
  EXPECT_EQ(two[0].smallest.threads, 3);
  EXPECT_TRUE(two[0].warnings.empty());
  EXPECT_EQ(ordinals(place({{{0}}}, {.device = DeviceKind::cpu, .gpus = {4, 7}})), (Ordinals{{-1, -1}}));

  const auto greedy = place({{{0}}, {{0}}}, {.device_bytes = card_bytes});
  EXPECT_LT(greedy[0].smallest.device_bytes, card_bytes / 2);
  EXPECT_EQ(greedy[0].warnings.size(), 1);
}

TEST(Placement, PassesOverACardThatTheBuildHasNoCodeFor) {
  SelfCommunicator self;
  const MachineProbe probe{[] { return ProcessFacts{.cores = 1, .limits = {node_bytes}}; },
                           [] { return GpuList{.gpus = {{1, "H100"}}, .passed_over = {"GPU 0 is passed over"}}; },
                           [](int /*ordinal*/) { return card_bytes; }};
  const Placement placement = place_workers(self, {}, probe);
  EXPECT_EQ(ordinals({placement}), (Ordinals{{1}}));
  EXPECT_EQ(placement.warnings, std::vector<std::string>{"GPU 0 is passed over"});
  EXPECT_TRUE(says(error_of([&] { place_workers(self, {.gpus = {0}}, probe); }), "GPU 0 is passed over"));
}

TEST(Placement, AMissingGpuIsAnErrorOnlyWhenAskedFor) {
  const std::vector<Rank> ranks{{{0}}, {{}, 1}};
  EXPECT_EQ(ordinals(place(ranks)), (Ordinals{{-1}, {-1}}));
  EXPECT_TRUE(place(ranks)[1].warnings.at(0).starts_with("rank 1 sees no GPU"));
  EXPECT_TRUE(says(error_of([&] { place(ranks, {.device = DeviceKind::cuda}); }), "on rank 1: no driver"));
  EXPECT_TRUE(says(error_of([&] { place({{{0, 1}}, {{1}}}, {.gpus = {1}}); }), "names GPU 1, but this process sees 1"));
}

TEST(Placement, WarnsWhenBindingLeavesCoresIdle) {
  const auto bound = place({{.cores = 1}, {.cores = 2}});
  EXPECT_EQ(bound[0].workers[0].threads, 1);
  ASSERT_EQ(bound[0].warnings.size(), 1);
  EXPECT_NE(bound[0].warnings[0].find("10 cores of a node idle; start mpirun with --bind-to none"), std::string::npos);
  EXPECT_TRUE(place({{.cores = 0xfc0}, {.cores = 0x3f}})[0].warnings.empty());
}

TEST(Placement, DefaultsUseMostOfANodeAndNeverMore) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const std::vector<int> cards = {0, 1, 2, 3, 4};
    const Rank rank{{cards.begin(), cards.begin() + static_cast<int>(random() % 6)}};
    const int ranks = 1 + static_cast<int>(random() % 7);
    Index memory = 0;
    int threads = 0;
    std::vector<Index> on_card(rank.cards.size());
    for (const auto& placement : place(std::vector(ranks, rank))) {
      for (const auto& worker : placement.workers) {
        (worker.kind == DeviceKind::cuda ? on_card.at(worker.gpu) : memory) += worker.device_bytes;
        memory += worker.host_bytes;
        threads += worker.threads;
      }
    }
    EXPECT_TRUE(node_bytes / 5 * 4 < memory && memory < node_bytes) << memory;
    EXPECT_TRUE(6 < threads && threads <= 12) << threads;
    for (const Index bytes : on_card) EXPECT_TRUE(card_bytes / 10 * 9 < bytes && bytes < card_bytes) << bytes;
  }
}

TEST(Placement, OnTheCpuOneBudgetTakesWhatTheOtherLeaves) {
  EXPECT_EQ(divide_cpu_memory(800, 2, 100, {}).host_bytes, 600);
  EXPECT_EQ(divide_cpu_memory(800, 2, {}, 100).device_bytes, 350);
  EXPECT_EQ(divide_cpu_memory(800, 1, 9000, {}).host_bytes, 100);
}

TEST(Placement, RanksInOneControlGroupShareItsLimits) {
  const auto in_group = [](std::uint64_t group) {
    return ProcessFacts{.cores = 0xfff, .limits = {node_bytes, {group, 8.0 * gibibyte}, {group, 2}}};
  };
  const std::vector ranks{in_group(1), in_group(1), in_group(2)};
  EXPECT_NEAR(static_cast<double>(share_of_memory(ranks[0], ranks)) / gibibyte, 3.5, 0.5);
  EXPECT_NEAR(static_cast<double>(share_of_memory(ranks[2], ranks)) / gibibyte, 7, 1);
  EXPECT_EQ(share_of_cores(ranks[0], ranks), 1);
  EXPECT_EQ(share_of_cores(ranks[2], ranks), 2);
}

class ControlGroups : public InDirectory {
 protected:
  void write(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories((directory / name).parent_path());
    write_atomically(directory / name, text);
  }
};

TEST_F(ControlGroups, Version2TakesTheTightestAncestorAndDiscountsThePageCache) {
  write("proc/meminfo", "MemTotal: 900 kB\nMemFree: 5 kB\nMemAvailable: 700 kB\n");
  write("proc/self/cgroup", "0::/job/step/task\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.current", "3000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 1000\ninactive_file 1500\nactive_file 500\n");
  write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/job/step/memory.max", "9000\n");
  write("sys/fs/cgroup/job/step/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/job/step/task/memory.max", "max\n");
  const auto limits = read_limits(directory);
  EXPECT_EQ(limits.available_bytes, 700 * kibibyte);
  EXPECT_EQ(limits.cgroup_bytes.amount, 4000);
  EXPECT_EQ(limits.cgroup_cores.amount, 2.5);
}

TEST_F(ControlGroups, Version1InAContainerShowsItsOwnGroupAtTheRoot) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
  write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 1000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  const auto limits = read_limits(directory);
  EXPECT_EQ(limits.cgroup_bytes.amount, 3000);
  EXPECT_TRUE(std::isinf(limits.cgroup_cores.amount));
}

}  // namespace
}  // namespace eigenstream
