// What carries a shipment between the workers' devices: one kind of link for each transport.
#pragma once

#include "ooc/tiles/collectives.hpp"

namespace eigenstream {

class Link {
 public:
  using Consignments = std::span<const Consignment>;

  virtual ~Link() = default;

  /// Collective, in the order of the network lane. The workers' threads meet in it, so it throws the error of any
  /// worker that has failed. No worker is its own peer here.
  virtual void exchange(Consignments leaving, Consignments arriving) = 0;

  /// Whether an error that all workers have seen has ended its use.
  virtual bool broken() const { return false; }
};

/// A communicator that is also one of these brings its own link, whatever the transport.
class LinkMaker {
 public:
  virtual ~LinkMaker() = default;
  virtual std::unique_ptr<Link> make_link(Context& context) = 0;
};

/// Collective.
std::unique_ptr<Link> make_link(Context& context);

inline Index matrix_bytes(AnyConstView matrix) { return matrix.rows * matrix.cols * size_of(matrix.type); }

/// to ← from, or to += from if the device's kernels can read `from`.
void deposit(Queue& queue, AnyConstView from, AnyView to, bool added);

/// A shipment cut into rounds, in each of which what leaves fits one buffer and what arrives another.
class Rounds {
 public:
  /// A rectangle of a matrix, and its place in a buffer.
  using Visit = std::function<void(AnyView part, AnyView packed, bool added)>;

  /// Collective. With `in_place`, contiguous matrices that are not added need no buffer.
  Rounds(Communicator& workers, Link::Consignments leaving, Link::Consignments arriving, Index buffer_bytes,
         bool in_place);

  Index count() const { return count_; }

  /// A round's parcels. Calls `visit` for whatever must be packed into the buffer, or unpacked from it.
  std::vector<Parcel> parcels(Link::Consignments matrices, Index round, std::byte* buffer,
                              const Visit& visit = {}) const;

 private:
  bool buffered(const Consignment& each) const;

  bool in_place_;
  Index count_ = 1;
};

}  // namespace eigenstream
