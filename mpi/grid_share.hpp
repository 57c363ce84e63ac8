// What a BLACS grid may use of its nodes. A ScaLAPACK program runs a rank on every core, and may have several grids on
// a node that never meet, so each card gets one of a grid's ranks, and a grid takes its ranks' part of the node.
#pragma once

#include <span>

#include "mpi/launcher.hpp"
#include "mpi/placement.hpp"

namespace eigenstream {

/// A rank of the grid on this node.
struct GridRank {
  NodePlace place;
  std::vector<std::size_t> cards;  ///< a number for each that it sees, the same on all ranks
};

struct GridShare {
  struct Card {
    Index index = 0;  ///< among those that the rank sees
    double part = 1;  ///< of its memory
  };

  /// Of the ranks on one node, for number `self` of them. Pure.
  static GridShare of(std::span<const GridRank> ranks, Index self);

  double part = 1;  ///< the grid's, of the node's RAM and cores
  bool deals_cards = false;
  std::vector<Card> cards;  ///< those that this rank drives, if they are dealt
  bool on_gpus = false;

  /// A rank that does not work only serves its blocks of the matrices.
  bool works() const { return !deals_cards || !cards.empty(); }

  /// The machine as the grid's working ranks are to see it.
  MachineProbe narrowed(const MachineProbe& whole) const;
};

/// Collective over the grid. Starts no CUDA context.
GridShare share_among_grids(Communicator& grid, const ResourceRequest& request, const MachineProbe& probe);

}  // namespace eigenstream
