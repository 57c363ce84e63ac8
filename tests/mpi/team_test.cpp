// Collectives and failure among threads, and among the processes that mpirun starts.
#include "ooc/comm/team.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "ooc/core/error.hpp"
#include "tests/mpi/processes.hpp"

namespace eigenstream {
namespace {

/// One worker in every process, then different numbers of them.
void on_teams(const std::function<void(Communicator&)>& work) {
  for (const int local_workers : {1, 3 - (processes().rank() % 3)}) {
    run_team(processes(), local_workers, [&](Communicator& workers, int /*local_index*/) { work(workers); });
  }
}

std::vector<double> numbers(int seed, std::size_t count) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::vector<double> values(count);
  for (auto& value : values) value = normal(random);
  return values;
}

TEST(Team, NumbersWorkersProcessByProcess) {
  const int process = processes().rank();
  run_team(processes(), process + 2, [&](Communicator& workers, int local_index) {
    const auto before = [](int count) { return count * (count + 3) / 2; };
    EXPECT_EQ(workers.rank(), before(process) + local_index);
    EXPECT_EQ(workers.size(), before(processes().size()));
  });
}

TEST(Team, BroadcastsFromEveryRoot) {
  on_teams([](Communicator& workers) {
    const auto all = all_gather(workers, numbers(workers.rank(), std::size_t{1000} * workers.rank()));
    for (int rank = 0; rank < workers.size(); ++rank) EXPECT_EQ(all[rank], numbers(rank, std::size_t{1000} * rank));
  });
}

TEST(Team, DeliversParcelsListedInAnyOrderOfThePeers) {
  on_teams([](Communicator& workers) {
    const int size = workers.size();
    const auto message = [size](int from, int to) { return numbers(from * size + to, (from + 2 * to) % 3 * 5000UL); };
    std::vector<std::vector<double>> sent(size);
    std::vector<std::vector<double>> received(size);
    std::vector<Parcel> leaving;
    std::vector<Parcel> arriving;
    for (int k = 0; k < size; ++k) {
      const int to = (workers.rank() + k) % size;
      const int from = size - 1 - k;
      sent[to] = message(workers.rank(), to);
      received[from].resize(message(from, workers.rank()).size());
      leaving.push_back({to, std::as_writable_bytes(std::span(sent[to]))});
      arriving.push_back({from, std::as_writable_bytes(std::span(received[from]))});
    }
    workers.deliver(leaving, arriving);
    for (int from = 0; from < size; ++from) EXPECT_EQ(received[from], message(from, workers.rank()));
  });
}

TEST(Team, SumsToTheSameBitsEverywhere) {
  on_teams([](Communicator& workers) {
    for (const std::size_t count : {0, 1, 2, 1001, 10'007}) {
      auto values = numbers(workers.rank(), count);
      workers.all_reduce(std::span(values), Reduction::sum);
      auto error = values;
      for (int rank = 0; rank < workers.size(); ++rank) {
        std::ranges::transform(error, numbers(rank, count), error.begin(), std::minus{});
      }
      for (const double entry : error) EXPECT_NEAR(entry, 0, 1e-13);
      for (const auto& other : all_gather(workers, values)) EXPECT_EQ(other, values);
    }
  });
}

TEST(Team, SumsMoreThanOnePiece) {
  on_teams([](Communicator& workers) {
    std::vector<float> values(2'500'003);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 1009);
    auto expected = values;
    for (auto& value : expected) value *= static_cast<float>(workers.size());
    workers.all_reduce(std::span(values), Reduction::sum);
    EXPECT_TRUE(values == expected);
  });
}

TEST(Team, MaximumKeepsNanFromAnyRank) {
  on_teams([](Communicator& workers) {
    EXPECT_EQ(workers.max(workers.rank()), workers.size() - 1);
    for (int rank = 0; rank < workers.size(); ++rank) {
      EXPECT_TRUE(std::isnan(workers.max(workers.rank() == rank ? NAN : 1.0)));
      std::vector<double> many(10'007, workers.rank() == rank ? NAN : 1.0);
      workers.all_reduce(std::span(many), Reduction::max);
      EXPECT_TRUE(std::ranges::all_of(many, [](double value) { return std::isnan(value); }));
    }
  });
}

TEST(Team, ThrowsTheLowestWorkersErrorEverywhere) {
  const std::vector<std::function<void(Communicator&)>> next_steps = {
      [](Communicator& /*workers*/) {}, [](Communicator& workers) { workers.barrier(); },
      [](Communicator& workers) { workers.sum(1.0); },
      [](Communicator& workers) { all_gather(workers, std::vector{1}); }};
  for (const int local_workers : {1, 2}) {
    for (int first = 0; first < local_workers * processes().size(); ++first) {
      for (const auto& next_step : next_steps) {
        const auto error = error_of([&] {
          run_team(processes(), local_workers, [&](Communicator& workers, int /*local_index*/) {
            if (workers.rank() >= first) throw Error(ExitCode::check, std::to_string(workers.rank()), "fix");
            together(workers, [&] { next_step(workers); });
          });
        });
        EXPECT_EQ(error.what(), std::to_string(first) + "; fix");
        EXPECT_EQ(error.code(), ExitCode::check);
      }
    }
  }
  EXPECT_EQ(processes().sum(1.0), processes().size());
}

TEST(Team, RefusesCollectivesThatDoNotMatch) {
  const auto sum_of_length = [](const std::function<int(int rank)>& length) {
    run_team(processes(), 2, [&](Communicator& workers, int /*local_index*/) {
      std::vector<double> values(length(workers.rank()));
      workers.all_reduce(std::span(values), Reduction::sum);
    });
  };
  EXPECT_TRUE(says(error_of([&] { sum_of_length([](int rank) { return rank; }); }), "different collective"));
  if (processes().size() == 1) return;
  EXPECT_TRUE(says(error_of([&] { sum_of_length([](int rank) { return rank / 2; }); }), "different collective"));
}

}  // namespace
}  // namespace eigenstream
