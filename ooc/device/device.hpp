// A device: one arena of fixed size, and queues that run copies and BLAS-level operations in order.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "ooc/core/resources.hpp"
#include "ooc/core/view.hpp"

namespace eigenstream {

/// A point in a queue.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual bool reached() = 0;
  /// Blocks the host, then throws if anything queued on the device has failed.
  virtual void wait() = 0;
};

/// Null stands for a point that has long been passed.
using Event = std::shared_ptr<Marker>;

inline void wait_for(const Event& event) {
  if (event) event->wait();
}

using Moment = std::chrono::steady_clock::time_point;

/// Says when a queue passed a point, once it has. Never throws.
using Stamp = std::function<std::optional<Moment>()>;

enum class Op : std::uint8_t { plain, adjoint };

/// c[k] ← alpha·op(a[k])·op(b[k]) + beta·c[k] for k < count. Strides count entries.
struct Product {
  Op op_a = Op::plain;
  Op op_b = Op::plain;
  double alpha = 1;
  AnyConstView a;
  AnyConstView b;
  double beta = 0;
  AnyView c;
  Index stride_a = 0;
  Index stride_b = 0;
  Index stride_c = 0;
  Index count = 1;

  Index inner() const { return op_a == Op::plain ? a.cols : a.rows; }
};

/// The vendor's own dense solver: `matrix` holds a lower triangle, and the eigenvectors afterwards if asked for.
struct DenseEigenproblem {
  AnyView matrix;
  AnyView values;  ///< real, one column
  bool vectors = true;
};

/// Calls return at once, so everything that they name must live until the queue has passed them.
class Queue {
 public:
  virtual ~Queue() = default;
  virtual DeviceKind kind() const = 0;

  virtual Event record() = 0;
  virtual Stamp stamp() = 0;
  /// Holds back this queue's later work, not the host.
  virtual void wait(const Event& event) = 0;
  /// Runs on a host thread when the queue gets there. This is how CPU kernels run; it must not call the device.
  virtual void run_on_host(std::function<void()> work) = 0;
  /// Between any two of host and device memory, in one type.
  virtual void copy(AnyConstView from, AnyView to) = 0;
  virtual void multiply(const Product& product) = 0;

  virtual Index dense_workspace_bytes(const DenseEigenproblem& problem) = 0;
  /// Blocks until it is solved.
  virtual void solve_dense(const DenseEigenproblem& problem, std::span<std::byte> workspace) = 0;

  virtual void synchronize() { record()->wait(); }
};

enum class Lane : std::uint8_t { compute, upload, download, disk, network };
inline constexpr std::array all_lanes{Lane::compute, Lane::upload, Lane::download, Lane::disk, Lane::network};

/// Keeps the first failure of queued host work until the driving thread next waits.
class FirstFailure {
 public:
  /// Skips the work once anything has failed, since its inputs are then unreliable.
  void guard(const std::function<void()>& work) noexcept;
  void rethrow() const;

 private:
  mutable std::mutex mutex_;
  std::exception_ptr failure_;
};

/// Driven by one thread: the one that made it, or the last to attach.
class Device {
 public:
  virtual ~Device() = default;
  virtual Queue& queue(Lane lane) = 0;
  virtual void attach() {}

  /// The budget less the libraries' share.
  virtual std::span<std::byte> arena() = 0;

  /// Makes host memory fit for asynchronous copies, and back.
  virtual void pin(std::span<std::byte> /*memory*/) {}
  virtual void unpin(std::span<std::byte> /*memory*/) noexcept {}
  /// Whether copies to this host address are asynchronous and at full speed.
  virtual bool is_pinned(const void* /*address*/) { return true; }

  /// Says that `memory` is about to get a new tenant. The checking mode fills it with NaN.
  virtual void discard(Queue& /*queue*/, std::span<std::byte> /*memory*/) {}

  void synchronize();
  /// For destructors: waits for every queue and leaves any failure for the next wait to report.
  void drain() noexcept;
};

/// Every allocation in an arena starts at a multiple of this.
constexpr Index arena_alignment = 256;

/// A GPU's libraries get no more than the budget over this.
constexpr Index library_divisor = 12;

/// The part of a device budget that is left for tiles and workspaces.
Index arena_bytes(const Resources& resources);

std::unique_ptr<Device> make_device(const Resources& resources);

}  // namespace eigenstream
