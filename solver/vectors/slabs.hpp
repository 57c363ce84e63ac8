// Stage 5: the vectors in rounds, a slab on each worker. A slab stays on its device while the tree and the three sets
// of reflectors pass over it, and is written once.
#pragma once

#include "solver/tree/tree_vectors.hpp"
#include "solver/vectors/back_transform.hpp"

namespace eigenstream {

/// A = Q₁·Q₂·Q₃·Z·Λ·(...)ᴴ, where the tree stands for Z and Λ. An SVD has such a product on each side.
struct Factorization {
  /// With room for the reflectors of the sides that are kept, and no tree yet.
  Factorization(Context& context, const ProblemSize& problem, const Blocking& blocking);

  /// Of a reduction, counted from 0.
  BySide<Reflectors*> of(std::size_t reduction) {
    return {&reflectors.right.at(reduction), &reflectors.left.at(reduction)};
  }

  /// Those of a reduction that would leave the band as it is are not kept.
  BySide<std::array<Reflectors, 3>> reflectors;
  Tree tree;
};

struct SlabBuffers {
  SlabBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  BySide<AnyView> slabs;  ///< the copies side by side
  AnyView mailboxes;
  std::span<std::byte> scratch;  ///< the tree's and then the reflectors'
};

class SlabRounds {
 public:
  /// As SlabWriter::write.
  using Write = std::function<Event(const BySide<AnyView>& slabs, Index first, double share)>;

  SlabRounds(Context& context, const ProblemSize& problem, const Factorization& factors, Range wanted,
             const Blocking& blocking, Write write);

  bool done() const { return column >= wanted_.end; }
  /// Collective: one round.
  void step();

  /// The state between steps: the first vector not yet written.
  Index column;

 private:
  void make_vectors(Side side, Range columns, AnyView slab, double share);

  Context& context_;
  const ProblemSize& problem_;
  const Factorization& factors_;
  Range wanted_;
  Blocking blocking_;
  Write write_;
  Allocated<SlabBuffers> buffers_;
  std::deque<Event> leaving_;  ///< for each slab buffer, next first: when its last contents have left the device
  Index round_ = 0;
};

}  // namespace eigenstream
