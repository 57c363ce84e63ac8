// The Communicator over MPI-3. Includes mpi.h, so it is for this folder alone.
#pragma once

#include <mpi.h>

#include <chrono>

#include "ooc/comm/team.hpp"

namespace eigenstream {

/// Throws a machine error, in MPI's words, for any status but success.
void check_mpi(int status, const char* call);

/// Starts MPI, unless it is running, in a process that no launcher has made one of several. It ends at exit.
void start_mpi_alone();

/// How long to sleep between polls: a small part of the time waited so far, so that the delay stays in proportion.
class Backoff {
 public:
  std::chrono::nanoseconds pause() const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Every collective opens with a roll call, which is also what a failing rank attends in its place.
class MpiCommunicator final : public Communicator {
 public:
  using Communicator::broadcast;

  explicit MpiCommunicator(MPI_Comm parent);
  ~MpiCommunicator() override;
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  MPI_Comm handle() const { return handle_; }
  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void broadcast(std::span<std::byte> bytes, int root) override;
  void all_reduce(std::span<float> values, Reduction reduction) override;
  void all_reduce(std::span<double> values, Reduction reduction) override;
  void barrier() override;
  void deliver(std::span<const Parcel> leaving, std::span<const Parcel> arriving) override;
  [[noreturn]] void fail(std::exception_ptr error) override;

  /// Ends all ranks on any status but success: after a failed transfer they cannot be told through MPI.
  void require(int status, const char* call) const;
  /// Whether the request has completed.
  bool test(MPI_Request& request) const;

 private:
  void roll_call(const CollectiveCall& call, const std::exception_ptr& error = nullptr);
  std::exception_ptr share_error(const std::exception_ptr& error, int root);
  void send_in_pieces(std::span<std::byte> bytes, int root);
  template <std::floating_point R>
  void reduce(std::span<R> values, Reduction reduction, MPI_Datatype type);
  template <std::floating_point R>
  void reduce_in_ring(std::span<R> values, Reduction reduction, MPI_Datatype type);

  MPI_Comm handle_ = MPI_COMM_NULL;
  MPI_Op maximum_ = MPI_OP_NULL;
  int rank_ = 0;
  int size_ = 1;
  std::exception_ptr shared_error_;
  std::vector<std::byte> incoming_;  ///< a share on its way round the ring
};

}  // namespace eigenstream
