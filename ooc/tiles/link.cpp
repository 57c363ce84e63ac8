// The links between threads and over MPI.
#include "ooc/tiles/link.hpp"

#include <map>
#include <set>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/device/launch.hpp"
#include "ooc/tiles/cuda/links.hpp"
#include "ooc/tiles/link_kernels.hpp"
#include "ooc/tiles/nccl.hpp"

namespace eigenstream {
namespace {

/// Of the largest scalar.
constexpr Index parcel_alignment = 16;

/// A GPU's kernels cannot count on reading the host's memory or another card's, so what they add from there is first
/// copied to this buffer. It is a small part of the libraries' share of the budget.
class Mailbox {
 public:
  explicit Mailbox(Context& context)
      : network_(context.device().queue(Lane::network)),
        bytes_(std::clamp(context.resources().device_bytes / library_divisor / 8, page_bytes, 8 * mebibyte)) {
    run_if_cuda(network_, [&](auto& queue) { memory_ = cuda::allocate_mailbox(queue, bytes_); });
  }

  void add(AnyConstView from, AnyView to, const std::function<void(AnyConstView, AnyView)>& fetch) const {
    const Index entries = bytes_ / size_of(to.type);
    for (const Range cols : split({0, to.cols}, std::max<Index>(entries / to.rows, 1))) {
      for (const Range rows : split({0, to.rows}, entries)) {
        const AnyView held{memory_.get(), rows.size(), cols.size(), rows.size(), to.type};
        fetch(from(rows, cols), held);
        deposit(network_, held, to(rows, cols), true);
      }
    }
  }

 private:
  Queue& network_;
  Index bytes_;
  std::shared_ptr<std::byte> memory_;
};

/// Each worker fetches its arrivals straight from the senders' devices. A GPU's queues wait for one another's events,
/// so the threads only meet. The CPU's queues know no other device's, so there the threads wait for their own.
class ThreadLink final : public Link {
 public:
  explicit ThreadLink(Context& context)
      : context_(context), network_(context.device().queue(Lane::network)), mailbox_(context) {}

  void exchange(Consignments leaving, Consignments arriving) override {
    const Event ready = milestone();
    std::vector<Event> fetched(leaving.size());
    std::vector<Offer> made;
    made.reserve(leaving.size());
    for (std::size_t k = 0; k < leaving.size(); ++k) {
      made.push_back({leaving[k].matrix, context_.resources().gpu, &ready, &fetched[k]});
    }
    std::vector<Offer> offers(arriving.size());
    Communicator& workers = context_.workers();
    workers.deliver(addressed(leaving, made), addressed(arriving, offers));
    try {
      together(workers, [&] { fetch(offers, arriving); });
    } catch (...) {
      // No worker frees its memory while another may still be reading it.
      context_.device().drain();
      workers.barrier();
      throw;
    }
    for (std::size_t k = 0; k < fetched.size(); ++k) {
      if (k == 0 || fetched[k] != fetched[k - 1]) network_.wait(fetched[k]);
    }
  }

 private:
  struct Offer {
    AnyView matrix;
    int gpu = 0;
    const Event* ready = nullptr;
    Event* fetched = nullptr;  ///< the receiver sets it
  };

  static std::vector<Parcel> addressed(Consignments matrices, std::span<Offer> offers) {
    std::vector<Parcel> parcels;
    parcels.reserve(offers.size());
    for (std::size_t k = 0; k < offers.size(); ++k) {
      parcels.push_back({matrices[k].peer, std::as_writable_bytes(offers.subspan(k, 1))});
    }
    return parcels;
  }

  /// The network lane's end, as an event that another device can wait for.
  Event milestone() {
    if (network_.kind() == DeviceKind::cuda) return network_.record();
    network_.synchronize();
    return nullptr;
  }

  void fetch(std::span<const Offer> offers, Consignments arriving) {
    const int gpu = context_.resources().gpu;
    for (std::size_t k = 0; k < offers.size(); ++k) {
      const Offer& offer = offers[k];
      const bool near = network_.kind() == DeviceKind::cpu || offer.gpu == gpu;
      if (!near && reached_.insert(offer.gpu).second) {
        run_if_cuda(network_, [&](auto& queue) { cuda::reach_card(queue, offer.gpu); });
      }
      if (k == 0 || offer.ready != offers[k - 1].ready) network_.wait(*offer.ready);
      if (near || !arriving[k].added) {
        deposit(network_, offer.matrix, arriving[k].matrix, arriving[k].added);
      } else {
        mailbox_.add(offer.matrix, arriving[k].matrix, [&](AnyConstView from, AnyView to) { network_.copy(from, to); });
      }
    }
    const Event done = milestone();
    for (const Offer& offer : offers) *offer.fetched = done;
  }

  Context& context_;
  Queue& network_;
  Mailbox mailbox_;
  std::set<int> reached_;
};

/// Through the workers' communicator, with half of a staging slot for each direction. A round is packed and
/// downloaded while the one before it travels. The CPU's contiguous matrices travel from and to where they are.
class HostLink final : public Link {
 public:
  explicit HostLink(Context& context)
      : context_(context),
        network_(context.device().queue(Lane::network)),
        mailbox_(context),
        on_cpu_(network_.kind() == DeviceKind::cpu),
        half_(context.staging().slot_bytes() / 2) {}

  void exchange(Consignments leaving, Consignments arriving) override {
    if (takes_a_core()) context_.compute().synchronize();
    const Rounds rounds(context_.workers(), leaving, arriving, std::min(half_, round_bytes), on_cpu_);
    Packed next = pack(rounds, 0, leaving);
    for (Index round = 0; round < rounds.count(); ++round) {
      const Packed current =
          std::exchange(next, round + 1 < rounds.count() ? pack(rounds, round + 1, leaving) : Packed{});
      std::byte* const inbox = current.slot->buffer->bytes().data() + half_;
      current.ready->wait();
      context_.workers().deliver(current.parcels, rounds.parcels(arriving, round, inbox));
      rounds.parcels(arriving, round, inbox,
                     [&](AnyView part, AnyView packed, bool added) { unpack(packed, part, added); });
      current.slot->free = network_.record();
    }
  }

 private:
  /// Small enough that a panel takes several rounds, which then overlap.
  static constexpr Index round_bytes = 4 * mebibyte;

  struct Packed {
    StagingRing::Slot* slot = nullptr;
    std::vector<Parcel> parcels;
    Event ready;
  };

  /// The thread that passes the messages polls for them, which beside the products of a few cores costs more than it
  /// hides. The checking mode runs nothing at once.
  bool takes_a_core() const {
    constexpr int many_threads = 8;
    return on_cpu_ && context_.resources().threads < many_threads && !context_.resources().checking_seed;
  }

  Packed pack(const Rounds& rounds, Index round, Consignments leaving) {
    auto& slot = context_.staging().next();
    network_.wait(slot.free);
    auto parcels =
        rounds.parcels(leaving, round, slot.buffer->bytes().data(), [&](AnyView part, AnyView packed, bool /*added*/) {
          on_cpu_ ? network_.copy(part, packed) : context_.download(network_, part, packed);
        });
    slot.free = network_.record();
    return {&slot, std::move(parcels), slot.free};
  }

  void unpack(AnyView packed, AnyView part, bool added) {
    if (on_cpu_) return deposit(network_, packed, part, added);
    const auto upload = [&](AnyConstView from, AnyView to) { context_.upload(network_, from, to); };
    added ? mailbox_.add(packed, part, upload) : upload(packed, part);
  }

  Context& context_;
  Queue& network_;
  Mailbox mailbox_;
  bool on_cpu_;
  Index half_;
};

}  // namespace

void deposit(Queue& queue, AnyConstView from, AnyView to, bool added) {
  if (!added) return queue.copy(from, to);
  dispatch(to.type,
           [&]<Scalar T>() { launch(queue, {to.rows, to.cols}, kernels::AddArrival<T>{from.as<T>(), to.as<T>()}); });
}

Rounds::Rounds(Communicator& workers, Link::Consignments leaving, Link::Consignments arriving, Index buffer_bytes,
               bool in_place)
    : in_place_(in_place) {
  for (const auto matrices : {leaving, arriving}) {
    // Rounding a share up to whole entries and aligning it add less than the alignment.
    Index room = buffer_bytes;
    Index bytes = 0;
    for (const Consignment& each : matrices) {
      if (!buffered(each)) continue;
      room -= parcel_alignment;
      bytes += matrix_bytes(each.matrix);
    }
    if (room <= 0)
      throw usage_error("the budgets are too small for so many workers", "raise --host-memory and --device-memory");
    count_ = std::max(count_, ceil_div(bytes, room));
  }
  count_ = static_cast<Index>(workers.max(static_cast<double>(count_)));
}

bool Rounds::buffered(const Consignment& each) const {
  return !in_place_ || each.added || (each.matrix.cols > 1 && each.matrix.ld != each.matrix.rows);
}

std::vector<Parcel> Rounds::parcels(Link::Consignments matrices, Index round, std::byte* buffer,
                                    const Visit& visit) const {
  std::vector<Parcel> result;
  // A matrix that leaves for several peers is packed once.
  std::map<std::tuple<std::byte*, Index, Index, Index>, std::span<std::byte>> packed;
  for (const Consignment& each : matrices) {
    const AnyView& matrix = each.matrix;
    const Index size = size_of(matrix.type);
    const Index all = matrix.rows * matrix.cols;
    const Index share = ceil_div(all, count_);
    const Range entries = intersect({round * share, (round + 1) * share}, {0, all});
    if (entries.empty()) continue;
    std::byte* const first = buffered(each) ? buffer : matrix.data + entries.begin * size;
    result.push_back({each.peer, {first, static_cast<std::size_t>(entries.size() * size)}});
    if (!buffered(each)) continue;
    if (!each.added) {
      const auto [known, fresh] =
          packed.try_emplace({matrix.data, matrix.rows, matrix.cols, matrix.ld}, result.back().bytes);
      result.back().bytes = known->second;
      if (!fresh) continue;
    }
    buffer += round_up(entries.size() * size, parcel_alignment);
    // The end of a column, whole columns, and the start of one.
    for (Index at = entries.begin; visit && at < entries.end;) {
      const Index row = at % matrix.rows;
      const Index rows = std::min(matrix.rows - row, entries.end - at);
      const Index cols = rows == matrix.rows ? (entries.end - at) / rows : 1;
      visit(matrix({row, row + rows}, Range{0, cols} + at / matrix.rows),
            {first + (at - entries.begin) * size, rows, cols, rows, matrix.type}, each.added);
      at += rows * cols;
    }
  }
  return result;
}

std::unique_ptr<Link> make_link(Context& context) {
  if (auto* maker = dynamic_cast<LinkMaker*>(&context.workers())) return maker->make_link(context);
  const Transport transport = context.resources().transport;
  if (transport == Transport::threads) return std::make_unique<ThreadLink>(context);
#if EIGENSTREAM_HAS_CUDA
  if (transport == Transport::nccl) return cuda::make_nccl_link(context);
#endif
  return std::make_unique<HostLink>(context);
}

#if !EIGENSTREAM_HAS_CUDA
std::string why_no_nccl() { return list_gpus().why_none; }
#endif

}  // namespace eigenstream
