// The QR factorization of a tall matrix as a tree (TSQR). Each leaf factors a block of rows, and each node above
// factors its children's triangles, stacked. Every Q is kept explicitly, as a tile of one worker.
#pragma once

#include "solver/check/check.hpp"
#include "solver/load/pinned_reader.hpp"
#include "solver/panel/panel.hpp"
#include "solver/state/solve.hpp"

namespace eigenstream {

struct TallNode {
  Range rows;  ///< of the matrix for a leaf; of its level's stacked triangles otherwise
  int owner = 0;
  /// [Q, X′, A·X] for a leaf, where X′ is the left probes' rows, and Q alone above. Kept only for left vectors.
  Tile q;
  /// [R, Y], where Y is these rows' term of the right probes' image.
  Tile r;

  /// Of a leaf, which is scaled on its own. Known to its owner once it is factored.
  struct Entries {
    double largest = 0;
    double scale = 0;
    double squares = 0;  ///< scaled
  } entries;

  bool factored() const { return entries.scale != 0; }
};

struct TallQrBuffers {
  TallQrBuffers(Layout& layout, const ProblemSize& problem, Index panel);

  /// Each is [A, X′]. One leaf arrives while the one before it is factored.
  std::array<AnyView, 2> blocks;
  AnyView x;
  AnyView image;
  SurveyBuffers survey;
  QrBuffers qr;
};

class TallQr {
 public:
  explicit TallQr(Solve& solve);

  /// Collective. Reads the input once.
  void factor(const Source& input);

  /// Collective: every worker gets the root's [R, Y].
  void share_root(AnyView root) const;

  /// Collective: for each of this worker's leaves, the C with which its rows of Q·`top` are its own Q times C.
  std::vector<Tile> descend(AnyConstView top) const;

  /// Collective, after factor(). A run that stops here goes on from the leaves.
  void pause();

  const std::vector<TallNode>& leaves() const { return levels_.front(); }

  /// From a leaf's scale to the whole matrix's.
  double rescaling(const TallNode& leaf) const {
    return leaf.entries.largest == 0 ? 0 : invariants.scale / leaf.entries.scale;
  }

  Invariants invariants;

 private:
  void factor_leaf(const Source& input, TallNode& leaf, const TallQrBuffers& buffers, std::size_t turn);
  TallNode::Entries read_leaf(const Source& input, const TallNode& leaf, AnyView a) const;
  void factor_level(std::size_t level, const TallQrBuffers& buffers);
  void factor_into(Queue& queue, TallNode& node, AnyView a, const TallQrBuffers& buffers) const;
  std::vector<TileUse> make_tiles(TallNode& node, Index extra_columns) const;
  Tile hand_over(const Tile& tile, Index cols, int from, int to) const;
  void save_leaves() const;
  void restore_leaves();
  bool owns(const TallNode& node) const { return node.owner == context_.workers().rank(); }

  Solve& solve_;
  Context& context_;
  const ProblemSize& problem_;
  Index arity_;
  std::vector<std::vector<TallNode>> levels_;  ///< from the leaves up to the root
  std::array<Event, 2> block_free_;
};

}  // namespace eigenstream
