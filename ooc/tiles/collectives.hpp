// Collectives on device memory. They run on the network lane, after what `queue` holds and before what it gets next,
// so a caller that names the network lane itself has them run beside its products. Every worker makes the same calls.
#pragma once

#include "ooc/tiles/context.hpp"

namespace eigenstream {

/// A matrix on this worker's device that leaves for a peer, or arrives from one.
struct Consignment {
  int peer = 0;
  AnyView matrix;
  bool added = false;  ///< an arrival is added to `matrix`, after those that are listed before it
};

/// One worker's part in a collective of any pattern, such as one along the rows of the grid. The k-th matrix that it
/// sends to a peer is the k-th that the peer receives from it, and has the same shape. A worker may be its own peer.
/// Nothing that arrives may overlap anything that leaves, unless a matrix is sent to itself, which does nothing.
class Shipment {
 public:
  void send(int peer, AnyView from) {
    if (!from.empty()) leaving_.push_back({peer, from});
  }
  void receive(int peer, AnyView to, bool added = false) {
    if (!to.empty()) arriving_.push_back({peer, to, added});
  }

  /// Collective, even for a worker that has no part. `name` is for the trace.
  void exchange(Context& context, Queue& queue, const char* name);

 private:
  std::vector<Consignment> leaving_;
  std::vector<Consignment> arriving_;
};

/// Only those two workers need give a matrix.
void hand_on(Context& context, Queue& queue, AnyView from, int sender, AnyView to, int receiver);

void broadcast(Context& context, Queue& queue, AnyView on_device, int root);

/// All workers get the same bits.
void sum_over_workers(Context& context, Queue& queue, AnyView on_device);
inline void sum_over_workers(Context& context, AnyView on_device) {
  sum_over_workers(context, context.compute(), on_device);
}

}  // namespace eigenstream
