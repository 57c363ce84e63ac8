#include "ooc/device/cpu/device.hpp"

#include <atomic>
#include <cstring>

#include "ooc/core/pages.hpp"
#include "ooc/device/cpu/executor.hpp"
#include "ooc/device/cpu/lapack.hpp"

namespace eigenstream::cpu {
namespace {

class CpuMarker final : public Marker {
 public:
  CpuMarker(Executor& executor, Position position) : executor_(executor), position_(position) {}
  bool reached() override { return executor_.passed(position_); }
  void wait() override { executor_.wait(position_); }
  Position position() const { return position_; }

 private:
  Executor& executor_;
  Position position_;
};

class CpuQueue final : public Queue {
 public:
  CpuQueue(Executor& executor, Lane lane) : executor_(executor), end_{lane, 0} {}

  DeviceKind kind() const override { return DeviceKind::cpu; }
  Event record() override { return std::make_shared<CpuMarker>(executor_, end_); }

  Stamp stamp() override {
    const auto passed = std::make_shared<std::atomic<Moment>>(Moment::min());
    run_on_host([passed] { *passed = Moment::clock::now(); });
    return [passed] { return passed->load() == Moment::min() ? std::nullopt : std::optional(passed->load()); };
  }

  void wait(const Event& event) override {
    if (event) push({.after = static_cast<CpuMarker&>(*event).position()});
  }

  void run_on_host(std::function<void()> work) override { push({.work = std::move(work)}); }

  void copy(AnyConstView from, AnyView to) override {
    if (to.empty()) return;
    run_on_host([=] {
      const Index size = size_of(to.type);
      for (Index j = 0; j < to.cols; ++j) {
        std::memcpy(to.data + j * to.ld * size, from.data + j * from.ld * size, to.rows * size);
      }
    });
  }

  void multiply(const Product& product) override {
    run_on_host([=] { cpu::multiply(product); });
  }

  Index dense_workspace_bytes(const DenseEigenproblem& problem) override {
    return cpu::dense_workspace_bytes(problem.matrix.rows, problem.matrix.type, problem.vectors);
  }

  void solve_dense(const DenseEigenproblem& problem, std::span<std::byte> workspace) override {
    run_on_host([=] { cpu::solve_dense(problem, workspace); });
    synchronize();
  }

 private:
  void push(Operation operation) {
    executor_.push(end_.lane, std::move(operation));
    ++end_.count;
  }

  Executor& executor_;
  Position end_;
};

std::unique_ptr<Executor> executor_for(const Resources& resources) {
  if (resources.checking_seed) return make_shuffling_executor(*resources.checking_seed);
  // One core, with no peer and no scratch disk, has nothing for its queues to overlap.
  const bool serial = resources.threads == 1 && resources.transport == Transport::none && resources.scratch.empty();
  return serial ? make_serial_executor() : make_threaded_executor(resources.threads);
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const Resources& resources)
      : size_(arena_bytes(resources)),
        pages_(size_),
        checking_(resources.checking_seed.has_value()),
        executor_(executor_for(resources)) {
    queues_.reserve(all_lanes.size());
    for (const Lane lane : all_lanes) queues_.emplace_back(*executor_, lane);
  }

  Queue& queue(Lane lane) override { return queues_.at(static_cast<std::size_t>(lane)); }
  std::span<std::byte> arena() override { return pages_.bytes().first(size_); }

  void discard(Queue& queue, std::span<std::byte> memory) override {
    constexpr int nan_in_every_type = 0xFF;
    if (checking_) queue.run_on_host([memory] { std::memset(memory.data(), nan_in_every_type, memory.size()); });
  }

 private:
  Index size_;
  Pages pages_;
  bool checking_;
  std::unique_ptr<Executor> executor_;
  std::vector<CpuQueue> queues_;
};

}  // namespace

std::unique_ptr<Device> make_device(const Resources& resources) { return std::make_unique<CpuDevice>(resources); }

}  // namespace eigenstream::cpu
