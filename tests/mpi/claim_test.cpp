// Jobs that share a described card take its memory, by their real plans.
#include "mpi/claim.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <barrier>
#include <thread>

#include "ooc/comm/team.hpp"
#include "ooc/core/out_of_memory.hpp"
#include "ooc/core/units.hpp"
#include "solver/eig.hpp"
#include "solver/plan/demand.hpp"
#include "tests/mpi/processes.hpp"

namespace eigenstream {
namespace {

constexpr Index shared_card_bytes = 80 * gibibyte;

/// One process's eigenproblem on a card whose free memory is a counter.
class CardUser {
 public:
  CardUser(std::atomic<Index>& free, Index order, Communicator& processes, const ResourceRequest& request = {})
      : free_(free),
        processes_(processes),
        matrix_{.name = "A", .rows = order, .cols = order},
        probe_{[] { return ProcessFacts{.cores = 0xff, .limits = {1024 * gibibyte}}; },
               [] { return GpuList{{{.name = "H100", .total_bytes = shared_card_bytes}}}; },
               [&free](int /*ordinal*/) { return free.load(); }},
        placement_(place_workers(processes, request, probe_)) {}
  ~CardUser() { release(); }
  CardUser(const CardUser&) = delete;
  CardUser& operator=(const CardUser&) = delete;

  Index claim(double patience = 0, const std::function<void(Index)>& waiting = [](Index /*room*/) {}) {
    Index planned = 0;
    const auto plan_for = [&](Index bytes) {
      Machine machine{.worker = placement_.smallest, .workers = placement_.total_workers};
      machine.worker.device_bytes = planned = bytes;
      plan = plan_eig(matrix_, {}, machine);
      return demand_of(plan);
    };
    const auto equip = [&](int /*local_index*/, Index bytes) {
      if (bytes == held_) return;
      release();
      ++allocations;
      for (Index free = free_; !held_;) {
        if (free < bytes) throw OutOfMemory("the card is full", "wait");
        if (free_.compare_exchange_weak(free, free - bytes)) held_ = bytes;
      }
    };
    const Index bytes =
        claim_devices(processes_, placement_, {plan_for, equip, [&] { release(); }, held_, patience, waiting}, probe_);
    EXPECT_EQ(planned, bytes);
    EXPECT_EQ(held_, bytes);
    EXPECT_LE(plan.usage.device_peak, bytes);
    return bytes;
  }

  void release() { free_ += std::exchange(held_, 0); }

  SolverPlan plan;
  int allocations = 0;

 private:
  std::atomic<Index>& free_;
  Communicator& processes_;
  MatrixInfo matrix_;
  MachineProbe probe_;
  Placement placement_;
  Index held_ = 0;
};

/// All measure the empty card, and all have tried to take their part before any gives it back. Returns their waits.
int run_crowd(int jobs, Index order, const std::function<void(const CardUser&, Index bytes)>& inspect) {
  std::atomic<Index> free = shared_card_bytes - jobs * gibibyte / 2;
  std::atomic<int> waits = 0;
  std::barrier together(jobs);
  std::vector<std::jthread> threads;
  threads.reserve(jobs);
  for (int k = 0; k < jobs; ++k) {
    threads.emplace_back([&] {
      SelfCommunicator self;
      CardUser job(free, order, self);
      together.arrive_and_wait();
      bool waited = false;
      inspect(job, job.claim(600, [&](Index /*room*/) {
        if (!std::exchange(waited, true)) together.arrive_and_drop();
      }));
      if (!waited) together.arrive_and_wait();
      waits += waited ? 1 : 0;
    });
  }
  threads.clear();
  return waits;
}

TEST(Claim, TwelveJobsThatFitTogetherAllStartAtOnce) {
  const int waits = run_crowd(12, 6000, [](const CardUser& job, Index bytes) {
    EXPECT_LE(bytes, 2 * gibibyte);
    EXPECT_FALSE(job.plan.streamed);
  });
  EXPECT_EQ(waits, 0);
}

TEST(Claim, ACrowdThatDoesNotFitAllGetsItsTurn) {
  std::atomic<Index> taken = 0;
  run_crowd(12, 30'000, [&](const CardUser& /*job*/, Index bytes) { taken += bytes; });
  EXPECT_GT(taken, shared_card_bytes);
}

TEST(Claim, PlansAgainOnEveryRankWhenTheCardHasFilled) {
  std::atomic<Index> free = shared_card_bytes;
  SelfCommunicator self;
  run_team(self, 2, [&](Communicator& processes, int rank) {
    CardUser job(free, 30'000, processes);
    processes.barrier();
    if (rank == 0) free = 5 * gibibyte;
    processes.barrier();
    const auto bytes = static_cast<double>(job.claim());
    EXPECT_EQ(processes.max(bytes), bytes);
    EXPECT_TRUE(job.plan.streamed);
    EXPECT_GT(free, gibibyte);
  });
}

TEST(Claim, WaitsOnAFullCardAndSaysSoIfItStaysFull) {
  std::atomic<Index> free = 0;
  SelfCommunicator self;
  CardUser job(free, 6000, self);
  EXPECT_TRUE(says(error_of([&] { job.claim(); }), "too little memory is free"));
  EXPECT_GT(job.claim(600, [&](Index /*room*/) { free = shared_card_bytes; }), gibibyte / 2);
  CardUser empty(free, 0, self);
  EXPECT_TRUE(says(error_of([&] { empty.claim(600); }), "has 0 rows"));
}

TEST(Claim, KeepsWhatItHoldsAndTakesAGivenBudgetWhole) {
  std::atomic<Index> free = shared_card_bytes;
  SelfCommunicator self;
  CardUser job(free, 6000, self);
  const Index first = job.claim();
  EXPECT_EQ(job.claim(), first);
  EXPECT_EQ(job.allocations, 1);
  EXPECT_EQ(CardUser(free, 6000, self, {.device_bytes = 10 * gibibyte}).claim(), 10 * gibibyte);
}

}  // namespace
}  // namespace eigenstream
