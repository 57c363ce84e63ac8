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
  Exchange(MpiCommunicator& processes, const std::function<Message(const Message&)>& answer)
      : processes_(processes), answer_(answer), awaited_(processes.size()) {}

  int rank() const override { return processes_.rank(); }
  int size() const override { return processes_.size(); }
  void broadcast(std::span<std::byte> bytes, int root) override {
    relay([&] { processes_.broadcast(bytes, root); });
  }
  void all_reduce(std::span<float> values, Reduction reduction) override {
    relay([&] { processes_.all_reduce(values, reduction); });
  }
  void all_reduce(std::span<double> values, Reduction reduction) override {
    relay([&] { processes_.all_reduce(values, reduction); });
  }
  void barrier() override {
    relay([&] { processes_.barrier(); });
  }
  void deliver(std::span<const Parcel> leaving, std::span<const Parcel> arriving) override {
    relay([&] { processes_.deliver(leaving, arriving); });
  }
  [[noreturn]] void fail(std::exception_ptr error) override {
    if (error != shared_error_) relay([&] { processes_.fail(error); });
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
    relay([&] { finished_ = true; });
  }

  /// On the MPI thread, until all ranks have finished.
  void serve() {
    for (Backoff backoff; !finished_ || !sending_.empty();) {
      const bool worked = run_errands(backoff.pause());
      if (receive() || worked) backoff = {};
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
  void relay(const std::function<void()>& call) {
    auto outcome = post<std::exception_ptr>([&](std::promise<std::exception_ptr>& promise) {
      processes_.require(MPI_Ibarrier(processes_.handle(), &all_arrived_), "MPI_Ibarrier");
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

}  // namespace

void exchange_while(Communicator& processes, const std::function<Message(const Message&)>& answer,
                    const std::function<void(Communicator& processes, const Ask& ask)>& work) {
  if (processes.size() == 1) {
    together(processes, [&] { work(processes, {}); });
    return;
  }
  Exchange exchange(dynamic_cast<MpiCommunicator&>(processes), answer);
  const Ask ask = [&](int rank, Message question) { return exchange.ask(rank, std::move(question)); };
  std::exception_ptr error;
  processes.barrier();
  std::thread worker([&] {
    try {
      together(exchange, [&] { work(exchange, ask); });
    } catch (...) {
      error = std::current_exception();
    }
    exchange.finish();
  });
  exchange.serve();
  worker.join();
  if (error) std::rethrow_exception(error);
}

}  // namespace eigenstream
