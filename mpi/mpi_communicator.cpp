// Collectives over MPI that agree on failure, give all ranks the same bits, and leave idle cores to others.
#include "mpi/mpi_communicator.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <thread>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/core/view.hpp"

namespace eigenstream {
namespace {

constexpr Index message_piece_bytes = gibibyte;

/// A rank's share of one round of a ring stays in the cache while it is received, combined and sent on. Smaller shares
/// than the least do not repay a message to each rank in turn.
constexpr Index most_share_bytes = 512 * kibibyte;
constexpr Index least_share_bytes = 8 * kibibyte;

/// The largest tag that every MPI has, and so apart from those of other messages on this communicator.
constexpr int collective_tag = 32767;

/// Every step of a roll call needs all ranks awake, so ranks that slept sooner would make one another sleep again.
constexpr std::chrono::milliseconds eager_time{20};
constexpr std::chrono::microseconds spin_time{200};
constexpr std::chrono::microseconds longest_sleep{1000};
constexpr int waited_per_sleep = 16;

std::string describe_status(int status, const char* call) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  if (MPI_Error_string(status, text.data(), &length) != MPI_SUCCESS) length = 0;
  return fmt::format("{} failed with status {}: {}", call, status, std::string_view(text.data(), length));
}

void maximum_keeping_nan(void* from, void* into, int* count, MPI_Datatype* type) {
  const auto apply = [&]<class R>(R /*tag*/) {
    const auto size = static_cast<std::size_t>(*count);
    combine<R>({static_cast<R*>(into), size}, {static_cast<R*>(from), size}, Reduction::max);
  };
  if (*type == MPI_FLOAT) {
    apply(float{});
  } else {
    apply(double{});
  }
}

}  // namespace

void check_mpi(int status, const char* call) {
  if (status != MPI_SUCCESS) throw machine_error(describe_status(status, call));
}

std::chrono::nanoseconds Backoff::pause() const {
  const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start_;
  if (waited < spin_time) return {};
  return std::min<std::chrono::nanoseconds>(waited / waited_per_sleep, longest_sleep);
}

MpiCommunicator::MpiCommunicator(MPI_Comm parent) {
  check_mpi(MPI_Comm_dup(parent, &handle_), "MPI_Comm_dup");
  check_mpi(MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  check_mpi(MPI_Comm_rank(handle_, &rank_), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(handle_, &size_), "MPI_Comm_size");
  check_mpi(MPI_Op_create(maximum_keeping_nan, 1, &maximum_), "MPI_Op_create");
}

MpiCommunicator::~MpiCommunicator() {
  int finalized = 0;
  if (MPI_Finalized(&finalized) != MPI_SUCCESS || finalized != 0) return;
  require(MPI_Op_free(&maximum_), "MPI_Op_free");
  require(MPI_Comm_free(&handle_), "MPI_Comm_free");
}

void MpiCommunicator::require(int status, const char* call) const {
  if (status == MPI_SUCCESS) return;
  fmt::print(stderr, "eigenstream: error: rank {}: {}\n", rank_, describe_status(status, call));
  MPI_Abort(handle_, static_cast<int>(ExitCode::machine));
}

bool MpiCommunicator::test(MPI_Request& request) const {
  int done = 0;
  require(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
  return done != 0;
}

void MpiCommunicator::roll_call(const CollectiveCall& call, const std::exception_ptr& error) {
  // The minima of x and −x are opposite exactly when all ranks give the same x.
  const std::int64_t operation = (std::int64_t{call.argument} << 8) + static_cast<int>(call.kind);
  const auto bytes = static_cast<std::int64_t>(call.bytes);
  std::array<std::int64_t, 5> least{error ? rank_ : size_, operation, -operation, bytes, -bytes};

  MPI_Request request = MPI_REQUEST_NULL;
  require(MPI_Iallreduce(MPI_IN_PLACE, least.data(), narrow(least.size()), MPI_INT64_T, MPI_MIN, handle_, &request),
          "MPI_Iallreduce");
  const auto eager_until = std::chrono::steady_clock::now() + eager_time;
  while (!test(request) && std::chrono::steady_clock::now() < eager_until) std::this_thread::yield();
  for (const Backoff backoff; !test(request);) std::this_thread::sleep_for(backoff.pause());
  const bool failed = least[0] < size_;
  if (!failed && least[1] == -least[2] && least[3] == -least[4]) return;
  shared_error_ = failed ? share_error(error, narrow(least[0])) : CollectiveCall::mismatch();
  std::rethrow_exception(shared_error_);
}

std::exception_ptr MpiCommunicator::share_error(const std::exception_ptr& error, int root) {
  std::string message;
  std::array<std::size_t, 2> code_and_length{};
  if (rank_ == root) {
    const Error mine = as_error(error);
    // Trouble with a disk or a card belongs to one node; bad usage is the same everywhere.
    const bool local = mine.code() == ExitCode::machine && size_ > 1;
    message = local ? fmt::format("rank {}: {}", rank_, mine.what()) : mine.what();
    code_and_length = {static_cast<std::size_t>(mine.code()), message.size()};
  }
  send_in_pieces(std::as_writable_bytes(std::span(code_and_length)), root);
  message.resize(code_and_length[1]);
  send_in_pieces(std::as_writable_bytes(std::span(message)), root);
  return std::make_exception_ptr(Error(static_cast<ExitCode>(code_and_length[0]), message));
}

void MpiCommunicator::send_in_pieces(std::span<std::byte> bytes, int root) {
  for (const Range piece : split({0, std::ssize(bytes)}, message_piece_bytes)) {
    require(MPI_Bcast(&bytes[piece.begin], narrow(piece.size()), MPI_BYTE, root, handle_), "MPI_Bcast");
  }
}

void MpiCommunicator::broadcast(std::span<std::byte> bytes, int root) {
  roll_call({CollectiveCall::Kind::broadcast, root, bytes.size()});
  send_in_pieces(bytes, root);
}

/// MPI_Allreduce does not promise all ranks the same rounding, so each entry is reduced on one rank and then copied.
template <std::floating_point R>
void MpiCommunicator::reduce(std::span<R> values, Reduction reduction, MPI_Datatype type) {
  const Index count = std::ssize(values);
  const bool in_ring = count * Index{sizeof(R)} >= least_share_bytes * size_;
  const Index share = std::min(ceil_div(count, size_), most_share_bytes / Index{sizeof(R)});
  if (in_ring) incoming_.resize(most_share_bytes);
  roll_call(CollectiveCall::of(values, reduction));
  if (in_ring) {
    for (const Range round : split({0, count}, share * size_)) {
      reduce_in_ring(values.subspan(round.begin, round.size()), reduction, type);
    }
  } else if (count > 0) {
    require(MPI_Reduce(rank_ == 0 ? MPI_IN_PLACE : values.data(), rank_ == 0 ? values.data() : nullptr, narrow(count),
                       type, reduction == Reduction::sum ? MPI_SUM : maximum_, 0, handle_),
            "MPI_Reduce");
    send_in_pieces(std::as_writable_bytes(values), 0);
  }
}

/// Each share goes round the ranks once to be combined, and once more to be copied. The library's own reductions map
/// and fault in temporaries of the whole size on every call, which takes several times as long as the transfer.
template <std::floating_point R>
void MpiCommunicator::reduce_in_ring(std::span<R> values, Reduction reduction, MPI_Datatype type) {
  const auto share = [&](int steps_back) {
    const Index owner = (rank_ + 2 * Index{size_} - steps_back) % size_;
    const Index begin = std::ssize(values) * owner / size_;
    return values.subspan(begin, std::ssize(values) * (owner + 1) / size_ - begin);
  };
  for (int step = 0; step < 2 * (size_ - 1); ++step) {
    const bool combining = step < size_ - 1;
    const std::span<R> leaving = share(step);
    const std::span<R> arriving = share(step + 1);
    R* const target = combining ? reinterpret_cast<R*>(incoming_.data()) : arriving.data();
    require(MPI_Sendrecv(leaving.data(), narrow(leaving.size()), type, (rank_ + 1) % size_, collective_tag, target,
                         narrow(arriving.size()), type, (rank_ + size_ - 1) % size_, collective_tag, handle_,
                         MPI_STATUS_IGNORE),
            "MPI_Sendrecv");
    if (combining) combine<R>(arriving, {target, arriving.size()}, reduction);
  }
}

void MpiCommunicator::all_reduce(std::span<float> values, Reduction reduction) { reduce(values, reduction, MPI_FLOAT); }

void MpiCommunicator::all_reduce(std::span<double> values, Reduction reduction) {
  reduce(values, reduction, MPI_DOUBLE);
}

void MpiCommunicator::barrier() { roll_call({}); }

void MpiCommunicator::deliver(std::span<const Parcel> leaving, std::span<const Parcel> arriving) {
  roll_call({CollectiveCall::Kind::deliver});
  std::vector<MPI_Request> requests;
  const auto start = [&](std::span<const Parcel> parcels, auto call, const char* name) {
    for (const auto& [peer, bytes] : parcels) {
      for (const Range piece : split({0, std::ssize(bytes)}, message_piece_bytes)) {
        require(call(&bytes[piece.begin], narrow(piece.size()), MPI_BYTE, peer, collective_tag, handle_,
                     &requests.emplace_back()),
                name);
      }
    }
  };
  start(arriving, MPI_Irecv, "MPI_Irecv");
  start(leaving, MPI_Isend, "MPI_Isend");
  require(MPI_Waitall(narrow(requests.size()), requests.data(), MPI_STATUSES_IGNORE), "MPI_Waitall");
}

void MpiCommunicator::fail(std::exception_ptr error) {
  if (error != shared_error_) roll_call({}, error);
  std::rethrow_exception(error);
}

}  // namespace eigenstream
