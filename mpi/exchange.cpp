// Two-sided messages and a polling thread. One-sided MPI would need more than MPI_THREAD_FUNNELED from the caller.
#include "mpi/exchange.hpp"

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "mpi/mpi_communicator.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

constexpr int question_tag = 1;
constexpr int answer_tag = 2;

class Exchange final : public Communicator {
 public:
  /// The collectives are among `team`, and the questions among all `processes`.
  Exchange(MpiCommunicator& processes, MpiCommunicator& team, const std::function<Message(const Message&)>& answer)
      : processes_(processes), team_(team), answer_(answer), awaited_(processes.size()) {}

  int rank() const override { return team_.rank(); }
  int size() const override { return team_.size(); }
  void broadcast(std::span<std::byte> bytes, int root) override {
    relay(team_, [&] { team_.broadcast(bytes, root); });
  }
  void all_reduce(std::span<float> values, Reduction reduction) override {
    relay(team_, [&] { team_.all_reduce(values, reduction); });
  }
  void all_reduce(std::span<double> values, Reduction reduction) override {
    relay(team_, [&] { team_.all_reduce(values, reduction); });
  }
  void barrier() override {
    relay(team_, [&] { team_.barrier(); });
  }
  void deliver(std::span<const Parcel> leaving, std::span<const Parcel> arriving) override {
    relay(team_, [&] { team_.deliver(leaving, arriving); });
  }
  [[noreturn]] void fail(std::exception_ptr error) override {
    if (error != shared_error_) relay(team_, [&] { team_.fail(error); });
    std::rethrow_exception(error);
  }

  std::future<Message> ask(int rank, Message question) {
    return post<Message>([this, rank, question = std::move(question)](std::promise<Message>& answer) mutable {
      awaited_[rank].push_back(std::move(answer));
      send(rank, question_tag, std::move(question));
    });
  }

  /// From the working thread, when it has no more to ask.
  void finish() {
    relay(processes_, [&] { finished_ = true; });
  }

  /// On the MPI thread, until all ranks have finished.
  void serve() {
    for (Backoff backoff; !finished_ || !sending_.empty();) {
      const bool worked = run_errands(backoff.pause());
      // A long message moves only while its sender polls.
      if (receive() || worked || !sending_.empty()) backoff = {};
      std::erase_if(sending_, [&](Sending& message) { return processes_.test(message.request); });
      if (collective_ && processes_.test(all_arrived_)) std::exchange(collective_, {})();
    }
  }

 private:
  struct Sending {
    Message bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  template <class Result, class Errand>
  std::future<Result> post(Errand errand) {
    auto promise = std::make_shared<std::promise<Result>>();
    auto result = promise->get_future();
    const std::scoped_lock lock(mutex_);
    errands_.emplace_back([promise, errand = std::move(errand)]() mutable { errand(*promise); });
    posted_.notify_one();
    return result;
  }

  /// A collective blocks, so it starts only when all ranks have reached it and none can be waiting for an answer.
  void relay(const MpiCommunicator& ranks, const std::function<void()>& call) {
    auto outcome = post<std::exception_ptr>([&](std::promise<std::exception_ptr>& promise) {
      processes_.require(MPI_Ibarrier(ranks.handle(), &all_arrived_), "MPI_Ibarrier");
      collective_ = [&call, done = std::make_shared<std::promise<std::exception_ptr>>(std::move(promise))] {
        try {
          call();
          done->set_value(nullptr);
        } catch (...) {
          done->set_value(std::current_exception());
        }
      };
    });
    if (const auto error = outcome.get()) {
      shared_error_ = error;
      std::rethrow_exception(error);
    }
  }

  bool run_errands(std::chrono::nanoseconds longest_wait) {
    std::unique_lock lock(mutex_);
    if (longest_wait.count() > 0) posted_.wait_for(lock, longest_wait, [&] { return !errands_.empty(); });
    const auto errands = std::exchange(errands_, {});
    lock.unlock();
    for (const auto& errand : errands) errand();
    return !errands.empty();
  }

  void send(int rank, int tag, Message bytes) {
    auto& message = sending_.emplace_back(Sending{std::move(bytes)});
    processes_.require(MPI_Isend(message.bytes.data(), narrow(message.bytes.size()), MPI_BYTE, rank, tag,
                                 processes_.handle(), &message.request),
                       "MPI_Isend");
  }

  /// Messages between two ranks keep their order, so answers come in the order of the questions.
  bool receive() {
    int arrived = 0;
    MPI_Status status;
    processes_.require(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, processes_.handle(), &arrived, &status), "MPI_Iprobe");
    if (arrived == 0) return false;
    int length = 0;
    processes_.require(MPI_Get_count(&status, MPI_BYTE, &length), "MPI_Get_count");
    Message bytes(length);
    const int sender = status.MPI_SOURCE;
    processes_.require(
        MPI_Recv(bytes.data(), length, MPI_BYTE, sender, status.MPI_TAG, processes_.handle(), MPI_STATUS_IGNORE),
        "MPI_Recv");
    if (status.MPI_TAG == question_tag) {
      send(sender, answer_tag, answer_(bytes));
    } else {
      awaited_[sender].front().set_value(std::move(bytes));
      awaited_[sender].pop_front();
    }
    return true;
  }

  MpiCommunicator& processes_;
  MpiCommunicator& team_;
  const std::function<Message(const Message&)>& answer_;
  std::exception_ptr shared_error_;  ///< the working thread's

  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<std::function<void()>> errands_;

  // The MPI thread's.
  std::vector<std::deque<std::promise<Message>>> awaited_;
  std::list<Sending> sending_;
  std::function<void()> collective_;
  MPI_Request all_arrived_ = MPI_REQUEST_NULL;
  bool finished_ = false;
};

/// The ranks that give the same answer as this one.
std::unique_ptr<MpiCommunicator> ranks_alike(const MpiCommunicator& processes, bool answer) {
  MPI_Comm alike = MPI_COMM_NULL;
  processes.require(MPI_Comm_split(processes.handle(), answer ? 1 : 0, processes.rank(), &alike), "MPI_Comm_split");
  auto ranks = std::make_unique<MpiCommunicator>(alike);
  processes.require(MPI_Comm_free(&alike), "MPI_Comm_free");
  return ranks;
}

}  // namespace

void exchange_while(Communicator& processes, bool works, const std::function<Message(const Message&)>& answer,
                    const std::function<void(Communicator& team, const Ask& ask)>& work) {
  if (processes.size() == 1) {
    together(processes, [&] { work(processes, {}); });
    return;
  }
  auto& all = dynamic_cast<MpiCommunicator&>(processes);
  const auto some = processes.max(works ? 0 : 1) > 0 ? ranks_alike(all, works) : nullptr;
  Exchange exchange(all, some ? *some : all, answer);
  const Ask ask = [&](int rank, Message question) { return exchange.ask(rank, std::move(question)); };
  std::exception_ptr error;
  std::thread worker([&] {
    try {
      SelfCommunicator alone;
      Communicator& team = exchange.size() == 1 ? static_cast<Communicator&>(alone) : exchange;
      if (works) together(team, [&] { work(team, ask); });
    } catch (...) {
      error = std::current_exception();
    }
    exchange.finish();
  });
  exchange.serve();
  worker.join();
  together(processes, [&] {
    if (error) std::rethrow_exception(error);
  });
}

}  // namespace eigenstream
