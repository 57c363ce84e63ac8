// Stage 5: the vectors in rounds, a slab on each worker. A slab stays on its device while the tree and the three sets
// of reflectors pass over it, and is written once.
#pragma once

#include "solver/tree/tree_vectors.hpp"
#include "solver/vectors/back_transform.hpp"
#include "solver/vectors/slab_writer.hpp"

namespace eigenstream {

struct SlabBuffers {
  SlabBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking);

  BySide<AnyView> slabs;  ///< the copies side by side
  BySide<KeptTriangles> triangles;
  AnyView mailboxes;
  std::span<std::byte> scratch;  ///< the tree's and then the reflectors'
};

/// A worker's vectors of one side in one round, which may be none. Each call is collective, and a stage of its own.
struct Slab {
  /// Sets them to those of the tridiagonal or bidiagonal matrix.
  void fill(const Tree& tree) const;
  /// Multiplies them by a reduction's orthogonal factor.
  void apply(const Rotation& rotation, const char* stage) const;

  const Solve& solve;
  SlabBuffers& buffers;
  Side side;
  Range columns;
  AnyView vectors;
  double share;  ///< of each stage's work
};

using MakeSlab = std::function<void(const Slab&)>;
/// As SlabWriter::write.
using TakeSlabs = std::function<Event(const BySide<AnyView>& slabs, Index first, double share)>;

/// Collective. Has `make` make the vectors `wanted`, in one go.
void for_each_slab(const Solve& solve, Range wanted, const MakeSlab& make, const TakeSlabs& take);

/// The same for a writer, with checkpoints between the rounds, which hold the tree.
void for_each_slab(Solve& solve, const Tree& tree, SlabWriter& writer, const MakeSlab& make);

}  // namespace eigenstream
