// Collectives on host memory among workers. A worker is one device and the thread that drives it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

enum class Reduction : std::uint8_t { sum, max };

/// Bytes on their way to or from one worker.
struct Parcel {
  int peer = 0;
  std::span<std::byte> bytes;
};

/// Every worker makes the same calls in the same order. A reduction gives all of them the same bits.
class Communicator {
 public:
  virtual ~Communicator() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual void broadcast(std::span<std::byte> bytes, int root) = 0;
  virtual void all_reduce(std::span<float> values, Reduction reduction) = 0;
  virtual void all_reduce(std::span<double> values, Reduction reduction) = 0;
  virtual void barrier() = 0;

  /// From point to point. The k-th parcel that leaves for a peer fills the k-th that the peer expects from here, which
  /// has the same size. A worker may be its own peer.
  virtual void deliver(std::span<const Parcel> leaving, std::span<const Parcel> arriving) = 0;

  /// Called by a worker that cannot go on, in place of its next collective. That collective throws the same error on
  /// every other worker, and this call throws it here. When several fail at once, the lowest rank's error wins. If
  /// `error` was itself thrown by a collective, it is only thrown again.
  [[noreturn]] virtual void fail(std::exception_ptr error) = 0;

  template <Scalar T>
  void sum(T* values, Index count) {
    all_reduce(std::span(reinterpret_cast<Real<T>*>(values), count * (is_complex<T> ? 2 : 1)), Reduction::sum);
  }
  double sum(double value) { return reduce_one(value, Reduction::sum); }
  double max(double value) { return reduce_one(value, Reduction::max); }

  /// The vector takes the root's length too.
  template <class T>
  void broadcast(std::vector<T>& values, int root) {
    auto count = values.size();
    broadcast(std::as_writable_bytes(std::span(&count, 1)), root);
    values.resize(count);
    broadcast(std::as_writable_bytes(std::span(values)), root);
  }

 private:
  double reduce_one(double value, Reduction reduction) {
    all_reduce(std::span(&value, 1), reduction);
    return value;
  }
};

/// One worker alone.
class SelfCommunicator final : public Communicator {
 public:
  using Communicator::broadcast;
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void broadcast(std::span<std::byte> /*bytes*/, int /*root*/) override {}
  void all_reduce(std::span<float> /*values*/, Reduction /*reduction*/) override {}
  void all_reduce(std::span<double> /*values*/, Reduction /*reduction*/) override {}
  void barrier() override {}
  void deliver(std::span<const Parcel> leaving, std::span<const Parcel> arriving) override {
    for (std::size_t k = 0; k < leaving.size(); ++k) std::ranges::copy(leaving[k].bytes, arriving[k].bytes.begin());
  }
  [[noreturn]] void fail(std::exception_ptr error) override { std::rethrow_exception(error); }
};

}  // namespace eigenstream
