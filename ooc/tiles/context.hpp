// One worker's engine: its device, its memory under both budgets, its scheduler and its peers.
#pragma once

#include <chrono>
#include <string>

#include "ooc/comm/communicator.hpp"
#include "ooc/device/equipment.hpp"
#include "ooc/tiles/scheduler.hpp"

namespace eigenstream {

class Link;

/// Made and used by one thread. It can serve any number of solves in turn, also after one that was cancelled or
/// refused, but none after a failure of the device or of work that was queued on it.
class Context {
 public:
  /// With `kept` equipment that suits the resources, making a context costs next to nothing.
  Context(const Resources& resources, Communicator& workers, Observer& observer, Equipment* kept = nullptr);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Resources& resources() const { return resources_; }
  Communicator& workers() const { return workers_; }
  Device& device() const { return device_; }
  Queue& compute() const { return device_.queue(Lane::compute); }
  Scheduler& scheduler() { return scheduler_; }
  StagingRing& staging() { return staging_; }
  Timeline& timeline() { return timeline_; }

  /// To the other workers' devices. The first call is collective.
  Link& link();
  void count_received(Index bytes) { usage_.network += bytes; }

  /// Pinned memory from the host budget, or null if there is no room. It must go before the context does, and with no
  /// copy under way.
  HostPool::Buffer allocate_pinned(Index bytes) { return pool_.allocate(bytes); }

  /// Pinning is slower than the link, so a run of large tiles that will leave the device has it done ahead.
  void prepare_host_memory(Index bytes) { pool_.prepare(bytes); }

  /// Host memory that would stay free even if every tile left the device.
  Index spare_host_bytes() const { return store_.spare_host_bytes() - scheduler_.homeless_bytes(); }

  /// Counted copies between host and device, queued on `queue`.
  void upload(Queue& queue, AnyConstView from, AnyView to);
  void download(Queue& queue, AnyConstView from, AnyView to);

  /// The same for small data in ordinary memory: in the compute queue's order, and finished on return.
  void put(AnyConstView from, AnyView to);
  void get(AnyConstView from, AnyView to);

  /// Counts toward the host peak matrix data that is about to be held outside the pool, and makes room for it.
  void count_host_bytes(Index bytes);

  /// Keeps room for such data free of tiles; a negative count gives it back.
  void withhold_host_bytes(Index bytes) { pool_.withhold(bytes); }

  /// This worker's, since it was made.
  Usage usage() const;

  /// Runs `work` as a stage: timed until its tasks have finished, and reported to the observer.
  template <class Work>
  auto stage(const std::string& name, const Work& work) {
    start_stage(name);
    const StageGuard guard{scheduler_};
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      finish_stage();
    } else {
      auto result = work();
      finish_stage();
      return result;
    }
  }

 private:
  friend class Workspace;

  struct StageGuard {
    Scheduler& scheduler;
    int exceptions = std::uncaught_exceptions();
    ~StageGuard() {
      if (std::uncaught_exceptions() > exceptions) scheduler.abandon_tasks();
    }
  };

  void pop_workspace(std::span<std::byte> workspace) noexcept;
  void start_stage(const std::string& name);
  void finish_stage();

  Resources resources_;
  Communicator& workers_;
  Observer& observer_;
  Usage usage_;
  std::string stage_;
  std::chrono::steady_clock::time_point stage_start_;
  Equipment own_equipment_;
  Equipment& equipment_;
  Device& device_;
  HostPool& pool_;
  Timeline timeline_;
  StagingRing staging_;
  TileStore store_;
  Scheduler scheduler_;
  std::unique_ptr<Link> link_;
};

/// Device memory that stays put. Workspaces must be destroyed in the reverse order of their making.
class Workspace {
 public:
  Workspace(Context& context, Index bytes) : context_(context), memory_(context.scheduler().push_workspace(bytes)) {}
  ~Workspace() { context_.pop_workspace(memory_); }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  std::span<std::byte> memory() const { return memory_; }

 private:
  Context& context_;
  std::span<std::byte> memory_;
};

/// Buffers(layout, arguments...) in a workspace of just its size.
template <class Buffers>
class Allocated : private Workspace, public Buffers {
 public:
  template <class... Arguments>
  explicit Allocated(Context& context, const Arguments&... arguments)
      : Workspace(context, measure<Buffers>(arguments...)), Buffers(carve(Workspace::memory(), arguments...)) {}

 private:
  template <class... Arguments>
  static Buffers carve(std::span<std::byte> memory, const Arguments&... arguments) {
    Layout layout(memory);
    return Buffers(layout, arguments...);
  }
};

}  // namespace eigenstream
