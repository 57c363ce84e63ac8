// The link over NCCL, which is loaded when a job first wants it, so that the program also starts where it is missing.
#include "ooc/tiles/nccl.hpp"

#include "ooc/core/error.hpp"
#include "ooc/tiles/cuda/links.hpp"

#if EIGENSTREAM_HAS_NCCL
#include <dlfcn.h>
#include <fmt/core.h>
#include <nccl.h>

#include <thread>

#include "ooc/comm/team.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream {
namespace {

struct NcclLibrary {
  NcclLibrary() : handle(dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL)) {
    if (handle == nullptr) {
      why_not = "libnccl.so.2 cannot be loaded";
      return;
    }
    find(unique_id, "ncclGetUniqueId");
    find(join, "ncclCommInitRank");
    find(abort, "ncclCommAbort");
    find(async_error, "ncclCommGetAsyncError");
    find(describe, "ncclGetErrorString");
    find(group_start, "ncclGroupStart");
    find(group_end, "ncclGroupEnd");
    find(send, "ncclSend");
    find(receive, "ncclRecv");
  }

  template <class Function>
  void find(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    if (function == nullptr) why_not = fmt::format("libnccl.so.2 is too old to have {}", name);
  }

  void check(ncclResult_t status, const char* action) const {
    if (status == ncclSuccess) return;
    throw machine_error(fmt::format("NCCL failed to {}: {}", action, describe(status)),
                        "set NCCL_DEBUG=WARN to see why, or use --transport mpi");
  }

  void* handle;
  std::string why_not;
  decltype(&ncclGetUniqueId) unique_id = nullptr;
  decltype(&ncclCommInitRank) join = nullptr;
  decltype(&ncclCommAbort) abort = nullptr;
  decltype(&ncclCommGetAsyncError) async_error = nullptr;
  decltype(&ncclGetErrorString) describe = nullptr;
  decltype(&ncclGroupStart) group_start = nullptr;
  decltype(&ncclGroupEnd) group_end = nullptr;
  decltype(&ncclSend) send = nullptr;
  decltype(&ncclRecv) receive = nullptr;
};

const NcclLibrary& nccl_library() {
  static const NcclLibrary library;
  return library;
}

/// NCCL's kernels wait for their peers for ever, and over NVLink nothing tells them that one has failed. So the
/// workers' threads stay in an exchange, asking one another, until it has ended on every device, and all abort if any
/// fails.
class NcclLink final : public Link {
 public:
  explicit NcclLink(Context& context) : workers_(context.workers()), network_(context.device().queue(Lane::network)) {
    ncclUniqueId id{};
    together(workers_, [&] {
      if (!nccl_.why_not.empty()) throw machine_error(nccl_.why_not, "use --transport mpi");
      mailbox_ = cuda::allocate_mailbox(network_, 2 * buffer_bytes);
      if (workers_.rank() == 0) nccl_.check(nccl_.unique_id(&id), "start");
    });
    workers_.broadcast(std::as_writable_bytes(std::span(&id, 1)), 0);
    or_abort([&] { nccl_.check(nccl_.join(&team_, workers_.size(), id, workers_.rank()), "connect the workers"); });
  }
  ~NcclLink() override { end(); }
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  bool broken() const override { return team_ == nullptr; }

  void exchange(Consignments leaving, Consignments arriving) override {
    const Rounds rounds(workers_, leaving, arriving, buffer_bytes, true);
    or_abort([&] {
      for (Index round = 0; round < rounds.count(); ++round) queue_round(rounds, round, leaving, arriving);
      await(network_.record());
    });
  }

 private:
  static constexpr Index buffer_bytes = 64 * mebibyte;

  void queue_round(const Rounds& rounds, Index round, Consignments leaving, Consignments arriving) {
    std::byte* const inbox = mailbox_.get() + buffer_bytes;
    const auto sent = rounds.parcels(leaving, round, mailbox_.get(), [&](AnyView part, AnyView packed, bool /*added*/) {
      network_.copy(part, packed);
    });
    const auto expected = rounds.parcels(arriving, round, inbox);
    // The end of a group blocks while it connects new peers, so none enters it unless all do.
    workers_.barrier();
    cudaStream_t stream = cuda::CudaQueue::of(network_).stream();
    nccl_.check(nccl_.group_start(), "begin an exchange");
    ncclResult_t status = ncclSuccess;
    for (const auto& [peer, bytes] : sent) {
      if (status == ncclSuccess) status = nccl_.send(bytes.data(), bytes.size(), ncclChar, peer, team_, stream);
    }
    for (const auto& [peer, bytes] : expected) {
      if (status == ncclSuccess) status = nccl_.receive(bytes.data(), bytes.size(), ncclChar, peer, team_, stream);
    }
    const ncclResult_t ended = nccl_.group_end();
    nccl_.check(status == ncclSuccess ? ended : status, "queue an exchange");
    rounds.parcels(arriving, round, inbox,
                   [&](AnyView part, AnyView packed, bool added) { deposit(network_, packed, part, added); });
    // Queuing more could block the thread behind a kernel whose peer has failed.
    if (round + 1 < rounds.count()) await(network_.record());
  }

  void await(const Event& done) {
    constexpr std::chrono::milliseconds between_questions{2};
    for (bool waiting = true; waiting;) {
      const Moment until = Moment::clock::now() + between_questions;
      while (!done->reached() && Moment::clock::now() < until) std::this_thread::yield();
      ncclResult_t status = ncclSuccess;
      nccl_.check(nccl_.async_error(team_, &status), "report its state");
      nccl_.check(status, "exchange data");
      waiting = workers_.max(done->reached() ? 0 : 1) > 0;
    }
  }

  /// The error is shared first, so that the others report it and not the connections that the abort closes.
  void or_abort(const std::function<void()>& work) {
    try {
      together(workers_, work);
    } catch (...) {
      end();
      throw;
    }
  }

  /// Unlike ncclCommDestroy, this also ends kernels that are waiting for a peer.
  void end() noexcept {
    if (team_ != nullptr) nccl_.abort(std::exchange(team_, nullptr));
  }

  const NcclLibrary& nccl_ = nccl_library();
  Communicator& workers_;
  Queue& network_;
  std::shared_ptr<std::byte> mailbox_;
  ncclComm_t team_ = nullptr;
};

}  // namespace

std::string why_no_nccl() { return nccl_library().why_not; }

std::unique_ptr<Link> cuda::make_nccl_link(Context& context) { return std::make_unique<NcclLink>(context); }

}  // namespace eigenstream
#else
namespace eigenstream {

std::string why_no_nccl() { return "this build found no nccl.h"; }

std::unique_ptr<Link> cuda::make_nccl_link(Context& /*context*/) {
  throw usage_error(why_no_nccl(), "use --transport mpi");
}

}  // namespace eigenstream
#endif
