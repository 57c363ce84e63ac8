// The Householder QR of a panel whose rows are in the workers' shares, by a tree of QRs (TSQR).
//
// Each worker factors its rows as Qᵢ·Rᵢ, and the root factors the stack of all Rᵢ beneath the panel's first rows, which
// stay as they are. With the stack's reflectors Vₛ, the panel's are diag(I, Q₁, Q₂, ...)·Vₛ, and T and R are the
// stack's. That holds for a panel of any rank, and each choice among its many valid V is made by one worker.
#pragma once

#include "solver/state/panel_grid.hpp"
#include "solver/state/problem_size.hpp"

namespace eigenstream {

/// A level of the tree costs two exchanges, and its stacks grow with the children that a worker has.
constexpr Index most_qr_children = 16;

struct PanelQrBuffers {
  /// `share` is the most rows that a worker has.
  PanelQrBuffers(Layout& layout, const ProblemSize& problem, Index share, Index width);

  struct Level {
    AnyView own_v;  ///< of the worker's own rows
    AnyView own_t;
    AnyView stack;  ///< the triangles of its children
    AnyView stack_v;
  };

  std::vector<Level> levels;  ///< none for one worker
  AnyView head;               ///< the last stack, with room for a square above it
  AnyView small;
  std::span<std::byte> work;
};

/// One panel's factorization. Its matrices are laid out as PanelGrid::in_shares has them.
struct PanelQr {
  Context& context;
  Queue& queue;
  const PanelGrid& grid;
  const PanelQrBuffers& buffers;
  Course course;
  Range rows;
  int root;

  /// Collective. Destroys `panel`, and gives every worker T and its share of V.
  void factor(AnyView panel, AnyView v, AnyView t) const;

  /// On the root, the rows that then have R in their upper triangle, after room for the `above` rows before them.
  AnyView head(AnyView panel, Index above) const;
};

}  // namespace eigenstream
