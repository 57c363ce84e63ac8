// Threads meet in shared memory, and each process's first worker speaks for them to the other processes.
#include "ooc/comm/team.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <numeric>
#include <thread>

#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

/// A barrier that polls before it sleeps, unlike the libraries'. The workers meet some forty times for each panel, and
/// on a GPU a whole panel takes a few milliseconds. Where cores are scarce, a thread that polled would lose its turn.
class EagerBarrier {
 public:
  explicit EagerBarrier(int threads) : threads_(threads), polling_(2 * threads <= omp_get_num_procs() ? 300 : 0) {}

  void wait() {
    const Index round = round_;
    const auto over = [&] { return round_ != round; };
    if (++arrived_ == threads_) {
      arrived_ = 0;
      const std::scoped_lock lock(mutex_);
      ++round_;
      return ended_.notify_all();
    }
    for (const auto until = std::chrono::steady_clock::now() + polling_; std::chrono::steady_clock::now() < until;) {
      if (over()) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ended_.wait(lock, over);
  }

 private:
  int threads_;
  std::chrono::microseconds polling_;
  std::atomic<int> arrived_ = 0;
  std::atomic<Index> round_ = 0;
  std::mutex mutex_;
  std::condition_variable ended_;
};

/// What the workers of one process share.
class Meeting {
 public:
  struct Seat {
    CollectiveCall call;
    void* data = nullptr;
    std::span<const Parcel> leaving;
    std::span<const Parcel> arriving;
    std::exception_ptr error;
  };

  explicit Meeting(int workers) : seats(workers), barrier_(workers) {}

  void wait() { barrier_.wait(); }

  /// The lowest worker's error, if any.
  std::exception_ptr objection() const {
    for (const auto& seat : seats) {
      if (seat.error) return seat.error;
    }
    const bool agreed = std::ranges::all_of(seats, [&](const Seat& seat) { return seat.call == seats[0].call; });
    return agreed ? nullptr : CollectiveCall::mismatch();
  }

  std::vector<Seat> seats;
  std::vector<int> first_workers;  ///< of each process, then the total
  std::exception_ptr verdict;      ///< of the collective under way; written by local worker 0 alone

 private:
  EagerBarrier barrier_;
};

class TeamCommunicator final : public Communicator {
 public:
  TeamCommunicator(Communicator& processes, Meeting& meeting, int local_index)
      : processes_(processes),
        meeting_(meeting),
        local_(local_index),
        first_(meeting.first_workers[processes.rank()]) {}

  int rank() const override { return first_ + local_; }
  int size() const override { return meeting_.first_workers.back(); }

  void broadcast(std::span<std::byte> bytes, int root) override {
    const int root_process = process_of(root);
    const int holder = root_process == processes_.rank() ? root - first_ : 0;
    arrive({{CollectiveCall::Kind::broadcast, root, bytes.size()}, bytes.data()});
    exchange([&] { processes_.broadcast(buffer_of<std::byte>(holder), root_process); });
    copy_from(holder, bytes);
  }
  void all_reduce(std::span<float> values, Reduction reduction) override { reduce(values, reduction); }
  void all_reduce(std::span<double> values, Reduction reduction) override { reduce(values, reduction); }

  void barrier() override {
    arrive({});
    exchange([&] { processes_.barrier(); });
  }

  /// Between two processes, both list the parcels by sender and then by receiver.
  void deliver(std::span<const Parcel> leaving, std::span<const Parcel> arriving) override {
    arrive({.call = {CollectiveCall::Kind::deliver}, .leaving = leaving, .arriving = arriving});
    exchange([&] {
      std::vector<Parcel> all_leaving;
      std::vector<Parcel> all_arriving;
      for (const auto& seat : meeting_.seats) {
        const auto own = all_leaving.insert(all_leaving.end(), seat.leaving.begin(), seat.leaving.end());
        std::ranges::stable_sort(own, all_leaving.end(), {}, &Parcel::peer);
        all_arriving.insert(all_arriving.end(), seat.arriving.begin(), seat.arriving.end());
      }
      std::ranges::stable_sort(all_arriving, {}, &Parcel::peer);
      for (auto* parcels : {&all_leaving, &all_arriving}) {
        for (Parcel& parcel : *parcels) parcel.peer = process_of(parcel.peer);
      }
      processes_.deliver(all_leaving, all_arriving);
    });
  }

  [[noreturn]] void fail(std::exception_ptr error) override {
    if (error != shared_error_) {
      arrive({.error = error});
      exchange([] {});
    }
    std::rethrow_exception(error);
  }

 private:
  int process_of(int worker) const {
    const auto& firsts = meeting_.first_workers;
    return narrow(std::ranges::upper_bound(firsts, worker) - firsts.begin()) - 1;
  }

  template <class T>
  std::span<T> buffer_of(int worker) const {
    const auto& seat = meeting_.seats[worker];
    return {static_cast<T*>(seat.data), seat.call.bytes / sizeof(T)};
  }

  /// After this, all seats may be read until the collective's last wait.
  void arrive(const Meeting::Seat& seat) {
    meeting_.seats[local_] = seat;
    meeting_.wait();
  }

  /// Local worker 0 runs the step between processes, or fails in its place. All workers return or all throw.
  void exchange(const std::function<void()>& step) {
    if (local_ == 0) {
      meeting_.verdict = nullptr;
      try {
        if (const auto error = meeting_.objection()) processes_.fail(error);
        step();
      } catch (...) {
        meeting_.verdict = std::current_exception();
      }
    }
    meeting_.wait();
    if (meeting_.verdict) {
      shared_error_ = meeting_.verdict;
      std::rethrow_exception(shared_error_);
    }
  }

  template <class T>
  void copy_from(int holder, std::span<T> mine) {
    if (local_ != holder) std::ranges::copy(buffer_of<T>(holder), mine.begin());
    meeting_.wait();
  }

  /// Each worker folds its own slice of all the buffers into worker 0's, in the order of the workers.
  template <std::floating_point R>
  void reduce(std::span<R> values, Reduction reduction) {
    arrive({CollectiveCall::of(values, reduction), values.data()});
    if (!meeting_.objection()) {
      const auto workers = meeting_.seats.size();
      const auto begin = values.size() * local_ / workers;
      const auto count = (values.size() * (local_ + 1) / workers) - begin;
      for (int other = 1; other < narrow(workers); ++other) {
        combine<R>(buffer_of<R>(0).subspan(begin, count), buffer_of<R>(other).subspan(begin, count), reduction);
      }
      meeting_.wait();
    }
    exchange([&] { processes_.all_reduce(values, reduction); });
    copy_from(0, values);
  }

  Communicator& processes_;
  Meeting& meeting_;
  int local_;
  int first_;
  std::exception_ptr shared_error_;
};

std::vector<int> number_workers(Communicator& processes, int local_workers) {
  std::vector<double> counts(processes.size() + 1);
  counts[processes.rank() + 1] = local_workers;
  processes.all_reduce(std::span(counts), Reduction::sum);
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return {counts.begin(), counts.end()};
}

}  // namespace

std::exception_ptr CollectiveCall::mismatch() {
  return std::make_exception_ptr(machine_error("the ranks reached different collective operations",
                                               "give every rank the same program, options and input"));
}

void together(Communicator& ranks, const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    ranks.fail(std::current_exception());
  }
  ranks.barrier();
}

void run_team(Communicator& processes, int local_workers, const TeamWork& work) {
  std::unique_ptr<Meeting> meeting;
  const auto run_worker = [&](int local_index) {
    TeamCommunicator workers(processes, *meeting, local_index);
    together(workers, [&] { work(workers, local_index); });
  };

  // The threads wait for a go-ahead, so that none is left at a barrier when a later one cannot be started.
  std::promise<bool> go_ahead;
  const auto started = go_ahead.get_future().share();
  std::vector<std::jthread> threads;
  try {
    meeting = std::make_unique<Meeting>(local_workers);
    for (int local_index = 1; local_index < local_workers; ++local_index) {
      threads.emplace_back([&run_worker, started, local_index] {
        try {
          if (started.get()) run_worker(local_index);
        } catch (...) {  // NOLINT(bugprone-empty-catch): worker 0 throws the same error to the caller
        }
      });
    }
    meeting->first_workers = number_workers(processes, local_workers);
  } catch (...) {
    go_ahead.set_value(false);
    processes.fail(std::current_exception());
  }
  go_ahead.set_value(true);

  if (meeting->first_workers.back() == processes.size()) {
    together(processes, [&] { work(processes, 0); });
  } else {
    run_worker(0);
  }
}

}  // namespace eigenstream
