// The checkpoint store, the directory lock and the stop policy.
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <random>

#include "ooc/checkpoint/lock.hpp"
#include "ooc/checkpoint/stop.hpp"
#include "ooc/checkpoint/store.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/units.hpp"
#include "tests/mpi/processes.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Lifetime = CheckpointStore::Lifetime;

std::vector<std::byte> bytes_of(int seed) {
  std::mt19937 random(seed);
  std::vector<std::byte> bytes(random() % 40);
  for (auto& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

class Checkpoints : public InDirectory {
 protected:
  static constexpr int pieces = 7;

  /// Piece i holds bytes_of(i) for good, and "moving i" holds bytes_of(100·step + i).
  void save(int writers, int step, bool finish = true) {
    run_team(self, writers, [&](Communicator& workers, int /*local_index*/) {
      CheckpointStore store(workers, directory, job);
      for (int i = workers.rank(); i < pieces; i += writers) {
        if (!store.keep(std::to_string(i))) store.put(std::to_string(i), bytes_of(i), Lifetime::lasting);
        store.put("moving " + std::to_string(i), bytes_of((100 * step) + i), Lifetime::passing);
      }
      if (finish) store.commit({{"step", step}});
    });
  }

  /// The step of the checkpoint, after comparing every piece.
  Index restore() {
    const CheckpointStore store(self, directory, job);
    const int step = narrow(store.numbers().at("step"));
    for (int i = 0; i < pieces; ++i) {
      EXPECT_EQ(store.read_vector<std::byte>(std::to_string(i)), bytes_of(i));
      EXPECT_EQ(store.read_vector<std::byte>("moving " + std::to_string(i)), bytes_of((100 * step) + i));
    }
    return step;
  }

  Manifest manifest() const { return parse_manifest(read_file(directory / "manifest.json"), ""); }

  SelfCommunicator self;
  JobIdentity job{{"input", "caf\xe9 \"a\".npy"}, {"--precision", "double"}};
};

TEST_F(Checkpoints, ResumeWithAnyNumberOfWorkersAndWriteLastingPiecesOnce) {
  save(3, 1);
  const Piece lasting = manifest().pieces.at("4");
  for (const int step : {2, 9, 1}) {
    save(step, step);
    EXPECT_EQ(restore(), step);
    EXPECT_EQ(manifest().pieces.at("4"), lasting);
    Index listed = 0;
    for (const auto& [name, piece] : manifest().pieces) listed += piece.bytes;
    EXPECT_EQ(checkpoint_bytes_on_disk(directory), listed);
  }
}

TEST_F(Checkpoints, AnUnfinishedOneLeavesTheLastWhole) {
  save(2, 1);
  const Index bytes = checkpoint_bytes_on_disk(directory);
  save(3, 2, false);
  EXPECT_EQ(checkpoint_bytes_on_disk(directory), bytes);
  write_atomically(directory / "of-a-killed-run.pieces", "half");
  EXPECT_EQ(restore(), 1);
  EXPECT_EQ(checkpoint_bytes_on_disk(directory), bytes);
}

TEST_F(Checkpoints, AnyFlippedBitOrShortFileIsRefused) {
  save(2, 1);
  std::mt19937 random(1);
  for (const auto& entry : fs::directory_iterator(directory)) {
    const std::string whole = read_file(entry.path());
    const auto expect_refusal = [&](const std::string& damaged) {
      File(entry.path(), File::Mode::create).write(0, std::as_bytes(std::span(damaged)));
      EXPECT_EQ(error_of([&] { restore(); }).code(), ExitCode::usage) << damaged;
      EXPECT_EQ(error_of([&] { inspect_checkpoint(directory, job, true); }).code(), ExitCode::usage);
    };
    for (std::size_t i = 0; i < whole.size(); i += 1 + (random() % 15)) {
      std::string damaged = whole;
      damaged[i] = static_cast<char>(damaged[i] ^ (1 << (random() % 8)));
      expect_refusal(damaged);
    }
    expect_refusal(whole.substr(0, whole.size() - 1));
    File(entry.path(), File::Mode::create).write(0, std::as_bytes(std::span(whole)));
  }
  EXPECT_EQ(restore(), 1);
  fs::remove(directory / manifest().pieces.at("0").file);
  EXPECT_TRUE(says(error_of([&] { restore(); }), "is damaged"));
}

TEST_F(Checkpoints, AnotherJobsIsRefusedWithTheDifferenceAndKept) {
  save(1, 1);
  const JobIdentity original = job;
  job["--precision"] = "single";
  job["--largest"] = "3";
  EXPECT_TRUE(says(error_of([&] { save(2, 2); }),
                   "--largest was unset and is now 3, --precision was double and is now single;"));
  job = original;
  EXPECT_EQ(restore(), 1);
}

TEST_F(Checkpoints, RemovalSparesOtherFiles) {
  save(2, 1);
  write_atomically(directory / "notes.txt", "mine");
  remove_checkpoint(directory);
  EXPECT_EQ(std::distance(fs::directory_iterator(directory), {}), 1);
  fs::remove(directory / "notes.txt");
  remove_checkpoint(directory);
  EXPECT_FALSE(fs::exists(directory));
}

class Locks : public InDirectory {
 protected:
  /// As on a file system whose flock does not reach the holder's node.
  void write_remote_lock(int heartbeat, std::time_t time) const {
    const std::string record = "format_version 1\nhost elsewhere\npid 77\nflock 1\nheartbeat " +
                               std::to_string(heartbeat) + "\ntime " + std::to_string(time) + "\n";
    File(path, File::Mode::attach).write(0, std::as_bytes(std::span(record)));
  }

  const fs::path path = directory / DirectoryLock::file_name;
  LockSettings settings{.heartbeat = 10ms, .silence = 1h, .grace = 50ms};
};

TEST_F(Locks, ASecondRunIsRefusedUntilTheFirstEnds) {
  for (const bool use_flock : {true, false}) {
    settings.use_flock = use_flock;
    const DirectoryLock first(directory, settings);
    EXPECT_TRUE(says(error_of([&] { DirectoryLock second(directory, settings); }),
                     "in use by another run, process " + std::to_string(::getpid())));
    first.confirm();
  }
  EXPECT_TRUE(fs::is_empty(directory));
}

TEST_F(Locks, AKilledRunDoesNotBlock) {
  for (const bool use_flock : {true, false}) {
    settings.use_flock = use_flock;
    const pid_t child = ::fork();
    if (child == 0) {
      const DirectoryLock lock(directory, settings);
      ::kill(::getpid(), SIGKILL);
    }
    ASSERT_EQ(::waitpid(child, nullptr, 0), child);
    ASSERT_TRUE(fs::exists(path));
    DirectoryLock(directory, settings).confirm();
  }
}

TEST_F(Locks, ARunOnAnotherHostIsJudgedByItsHeartbeat) {
  write_remote_lock(0, std::time(nullptr));
  {
    const std::jthread heart([&](const std::stop_token& stop) {
      for (int beat = 1; !stop.stop_requested(); std::this_thread::sleep_for(5ms)) {
        write_remote_lock(beat++, std::time(nullptr));
      }
    });
    EXPECT_TRUE(says(error_of([&] { DirectoryLock lock(directory, settings); }), "process 77 on elsewhere"));
  }
  DirectoryLock(directory, {.silence = 50ms}).confirm();

  write_remote_lock(0, std::time(nullptr) - 86'400);
  DirectoryLock(directory, settings).confirm();

  write_atomically(path, "");
  DirectoryLock(directory, settings).confirm();
}

TEST_F(Locks, ARunTakenForDeadFindsOutAndLeavesTheNewLock) {
  {
    const DirectoryLock lock(directory, settings);
    fs::remove(path);
    write_remote_lock(0, std::time(nullptr));
    EXPECT_TRUE(says(error_of([&] { lock.confirm(); }), "lost its lock"));
  }
  EXPECT_TRUE(fs::exists(path));
}

TEST(Stopping, SavesOnTheTimer) {
  SelfCommunicator self;
  StopOptions::Clock::time_point now;
  StopPolicy policy(self, {.checkpoint_every = 10s, .now = [&] { return now; }}, 1);
  std::vector<int> saves;
  for (int step = 1; step <= 12; ++step) {
    now += 3s;
    if (policy.decide(0) == NextMove::proceed) continue;
    saves.push_back(step);
    now += 20s;
    policy.saved(0);
  }
  EXPECT_EQ(saves, (std::vector{4, 8, 12}));
}

TEST(Stopping, ASignalOnOneWorkerStopsAll) {
  SelfCommunicator self;
  run_team(self, 3, [](Communicator& workers, int local_index) {
    std::atomic<int> signal = 0;
    StopPolicy policy(workers, {.signal = &signal}, 1);
    EXPECT_EQ(policy.decide(0), NextMove::proceed);
    if (local_index == 1) signal = SIGUSR1;
    EXPECT_EQ(policy.decide(0), NextMove::stop_for_signal);
  });
}

TEST(Stopping, TheLastCheckpointEndsBeforeTheDeadlineAndNotLongBefore) {
  SelfCommunicator self;
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const auto step = 1s * (1 + (random() % 60));
    const auto writing = 1s * (1 + (random() % 300));
    const Index bytes = writing / 1s * gibibyte;
    StopOptions::Clock::time_point now;
    const auto deadline = now + 4h;
    // The first guess at the rate is far too high, and the checkpoints on the timer must correct it.
    StopPolicy policy(self, {.deadline = deadline, .now = [&] { return now; }}, 100.0 * gibibyte);
    for (NextMove move = NextMove::proceed; move != NextMove::stop_for_time;) {
      now += step;
      move = policy.decide(bytes);
      if (move == NextMove::proceed) continue;
      now += writing;
      policy.saved(bytes);
    }
    EXPECT_LT(now, deadline);
    EXPECT_GT(now, deadline - (3 * writing) - (2 * step) - 61s);
  }
}

}  // namespace
}  // namespace eigenstream
