// The link over NCCL, which is loaded when a job first wants it, so that the program also starts where it is missing.
#include "ooc/tiles/nccl.hpp"

#include "ooc/core/error.hpp"
#include "ooc/tiles/cuda/links.hpp"

#if EIGENSTREAM_HAS_NCCL
#include <nccl.h>
#endif

#if defined(NCCL_VERSION_CODE) && NCCL_VERSION_CODE >= 21400
#include <dlfcn.h>
#include <fmt/core.h>

#include <thread>

#include "ooc/comm/team.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream {
namespace {

bool accepted(ncclResult_t status) { return status == ncclSuccess || status == ncclInProgress; }

struct NcclLibrary {
  NcclLibrary() : handle(dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL)) {
    if (handle == nullptr) {
      why_not = "libnccl.so.2 cannot be loaded";
      return;
    }
    find(unique_id, "ncclGetUniqueId");
    find(join, "ncclCommInitRankConfig");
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
    if (accepted(status)) return;
    throw machine_error(fmt::format("NCCL failed to {}: {}", action, describe(status)),
                        "set NCCL_DEBUG=WARN to see why, or use --transport mpi");
  }

  void* handle;
  std::string why_not;
  decltype(&ncclGetUniqueId) unique_id = nullptr;
  decltype(&ncclCommInitRankConfig) join = nullptr;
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

/// NCCL's set-up and its kernels wait for their peers for ever, and over NVLink nothing tells them that one has failed.
/// So its calls are made not to block, and the workers' threads stay in the set-up or an exchange, asking one another,
/// until it has ended on every device. All abort if any fails.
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
    or_abort([&] {
      ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
      config.blocking = 0;
      nccl_.check(nccl_.join(&team_, workers_.size(), id, workers_.rank(), &config), "connect the workers");
      await("connect the workers");
    });
  }
  ~NcclLink() override { end(); }
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  bool broken() const override { return team_ == nullptr; }

  void exchange(Consignments leaving, Consignments arriving) override {
    const Rounds rounds(workers_, leaving, arriving, buffer_bytes, true);
    or_abort([&] {
      for (Index round = 0; round < rounds.count(); ++round) run_round(rounds, round, leaving, arriving);
    });
  }

 private:
  static constexpr Index buffer_bytes = 64 * mebibyte;

  void run_round(const Rounds& rounds, Index round, Consignments leaving, Consignments arriving) {
    std::byte* const inbox = mailbox_.get() + buffer_bytes;
    const auto sent = rounds.parcels(leaving, round, mailbox_.get(), [&](AnyView part, AnyView packed, bool /*added*/) {
      network_.copy(part, packed);
    });
    const auto expected = rounds.parcels(arriving, round, inbox);
    cudaStream_t stream = cuda::CudaQueue::of(network_).stream();
    nccl_.check(nccl_.group_start(), "begin an exchange");
    ncclResult_t status = ncclSuccess;
    for (const auto& [peer, bytes] : sent) {
      if (accepted(status)) status = nccl_.send(bytes.data(), bytes.size(), ncclChar, peer, team_, stream);
    }
    for (const auto& [peer, bytes] : expected) {
      if (accepted(status)) status = nccl_.receive(bytes.data(), bytes.size(), ncclChar, peer, team_, stream);
    }
    const ncclResult_t ended = nccl_.group_end();
    nccl_.check(accepted(status) ? ended : status, "queue an exchange");
    await("queue an exchange");
    rounds.parcels(arriving, round, inbox,
                   [&](AnyView part, AnyView packed, bool added) { deposit(network_, packed, part, added); });
    // Queuing more could block the thread behind a kernel whose peer has failed.
    await("exchange data", network_.record());
  }

  /// Until NCCL has carried out every worker's last call, and every worker's event is reached.
  void await(const char* action, const Event& event = nullptr) {
    constexpr std::chrono::milliseconds between_questions{2};
    const auto done = [&] {
      ncclResult_t status = ncclSuccess;
      nccl_.check(nccl_.async_error(team_, &status), "report its state");
      nccl_.check(status, action);
      return status == ncclSuccess && (!event || event->reached());
    };
    for (bool waiting = true; waiting;) {
      const Moment until = Moment::clock::now() + between_questions;
      while (!done() && Moment::clock::now() < until) std::this_thread::yield();
      waiting = workers_.max(done() ? 0 : 1) > 0;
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

std::string why_no_nccl() { return "this build found no nccl.h of version 2.14 or later"; }

std::unique_ptr<Link> cuda::make_nccl_link(Context& /*context*/) {
  throw usage_error(why_no_nccl(), "use --transport mpi");
}

}  // namespace eigenstream
#endif
