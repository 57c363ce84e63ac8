#include "ooc/tiles/collectives.hpp"

#include "ooc/core/units.hpp"
#include "ooc/tiles/link.hpp"

namespace eigenstream {
namespace {

/// A smaller part of a matrix does not repay a message from its keeper to every worker.
constexpr Index least_part_bytes = 64 * kibibyte;

/// A matrix cut into parts, each of which one worker keeps and passes on, so that no link carries it more than twice.
class KeptParts {
 public:
  KeptParts(const Communicator& workers, AnyView matrix, int first_keeper)
      : matrix_(matrix),
        workers_(workers.size()),
        first_(first_keeper),
        count_(std::clamp<Index>(matrix_bytes(matrix) / least_part_bytes, 1, workers_)) {}

  /// Empty for a worker that keeps none.
  AnyView of(int worker) const {
    const Index part = (worker + workers_ - first_) % workers_;
    if (part >= count_) return {};
    const auto share = [&](Index size) { return Range{size * part / count_, size * (part + 1) / count_}; };
    return matrix_.cols >= count_ ? matrix_.col_range(share(matrix_.cols)) : matrix_.row_range(share(matrix_.rows));
  }
  bool whole() const { return count_ == 1; }

 private:
  AnyView matrix_;
  Index workers_;
  Index first_;
  Index count_;
};

/// Every worker but `content`, which has them all, gets the others' parts.
void pass_on_parts(Context& context, Queue& queue, const KeptParts& parts, std::optional<int> content,
                   const char* name) {
  const int rank = context.workers().rank();
  Shipment shipment;
  for (int peer = 0; peer < context.workers().size(); ++peer) {
    if (peer == rank) continue;
    if (peer != content) shipment.send(peer, parts.of(rank));
    if (rank != content) shipment.receive(peer, parts.of(peer));
  }
  shipment.exchange(context, queue, name);
}

/// A few numbers take less time in one of MPI's own reductions than in two exchanges.
void sum_on_host(Context& context, Queue& queue, AnyView on_device) {
  std::vector<std::byte> bytes(matrix_bytes(on_device));
  const AnyView held{bytes.data(), on_device.rows, on_device.cols, on_device.rows, on_device.type};
  context.download(queue, on_device, held);
  queue.synchronize();
  context.count_received(std::ssize(bytes));
  context.timeline().on_host("sum", std::ssize(bytes), [&] {
    dispatch(held.type, [&]<Scalar T>() { context.workers().sum(held.as<T>().data, held.rows * held.cols); });
  });
  context.upload(queue, held, on_device);
  queue.synchronize();
}

}  // namespace

void Shipment::exchange(Context& context, Queue& queue, const char* name) {
  const int rank = context.workers().rank();
  const auto is_own = [&](const Consignment& each) { return each.peer == rank; };
  auto source = leaving_.begin();
  Index bytes = 0;
  for (const Consignment& arrival : arriving_) {
    if (!is_own(arrival)) {
      bytes += matrix_bytes(arrival.matrix);
      continue;
    }
    source = std::find_if(source, leaving_.end(), is_own);
    if (source == leaving_.end()) throw std::logic_error("a worker expects from itself what it has not sent");
    const AnyView from = (source++)->matrix;
    if (from.data != arrival.matrix.data) deposit(queue, from, arrival.matrix, arrival.added);
  }
  if (context.workers().size() == 1) return;
  std::erase_if(leaving_, is_own);
  std::erase_if(arriving_, is_own);

  Link& link = context.link();
  Queue& network = context.device().queue(Lane::network);
  const bool own_lane = &queue == &network;
  if (!own_lane) network.wait(queue.record());
  context.count_received(bytes);
  context.timeline().on_queue(network, name, bytes, [&] { link.exchange(leaving_, arriving_); });
  if (!own_lane) queue.wait(network.record());
}

void hand_on(Context& context, Queue& queue, AnyView from, int sender, AnyView to, int receiver) {
  const int rank = context.workers().rank();
  if (sender == receiver) {
    if (rank == sender) deposit(queue, from, to, false);
    return;
  }
  Shipment shipment;
  if (rank == sender) shipment.send(receiver, from);
  if (rank == receiver) shipment.receive(sender, to);
  shipment.exchange(context, queue, "hand on");
}

void broadcast(Context& context, Queue& queue, AnyView on_device, int root) {
  const Communicator& workers = context.workers();
  if (workers.size() == 1 || on_device.empty()) return;
  const KeptParts parts(workers, on_device, root);
  if (!parts.whole()) {
    Shipment shipment;
    for (int peer = 0; workers.rank() == root && peer < workers.size(); ++peer) shipment.send(peer, parts.of(peer));
    shipment.receive(root, parts.of(workers.rank()));
    shipment.exchange(context, queue, "broadcast");
  }
  pass_on_parts(context, queue, parts, root, "broadcast");
}

void sum_over_workers(Context& context, Queue& queue, AnyView on_device) {
  const Communicator& workers = context.workers();
  if (workers.size() == 1 || on_device.empty()) return;
  if (context.resources().transport == Transport::mpi && matrix_bytes(on_device) <= kibibyte) {
    return sum_on_host(context, queue, on_device);
  }
  const KeptParts parts(workers, on_device, 0);
  Shipment shipment;
  for (int peer = 0; peer < workers.size(); ++peer) {
    shipment.send(peer, parts.of(peer));
    shipment.receive(peer, parts.of(workers.rank()), true);
  }
  shipment.exchange(context, queue, "sum");
  pass_on_parts(context, queue, parts, std::nullopt, "sum");
}

}  // namespace eigenstream
