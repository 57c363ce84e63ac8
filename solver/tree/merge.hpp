// The parts of divide and conquer that differ between a tridiagonal and a bidiagonal matrix: the leaves, and the
// deflation that turns two solved nodes into one secular equation.
#pragma once

#include "solver/tree/tree.hpp"

namespace eigenstream {

/// The solved nodes of one depth, side by side: their values, and the outer rows of their right vectors.
struct Frontier {
  std::vector<double> values;
  std::vector<double> first_row;
  std::vector<double> last_row;

  std::vector<Index> ascending(Range rows) const;
};

struct Leaf {
  std::vector<double> values;
  BySide<Matrix<double>> vectors;
};

/// One node while it is deflated. Its rows are named by their places in its children.
class Merge {
 public:
  /// The coupling z starts as the rows of the children's vectors that meet at `middle`.
  Merge(Range node_rows, Index node_middle, Frontier& frontier, View<double> table);

  double& d(Index i) { return frontier_.values[i]; }
  double& z(Index i) { return coupling_[i - rows.begin]; }
  std::vector<Index> ascending() const { return frontier_.ascending(rows); }

  /// Moves all of z(p) into z(q).
  void rotate(Index p, Index q);

  /// Rotates the last kept row into `q`, if that leaves no more than `tolerance` between them. Both poles follow the
  /// rotation, so that the error does not grow along a chain of close ones.
  void deflate_last_if_close(Index q, double tolerance);

  /// Fills the node's rows of the table, for ‖z‖ ≤ 1 and poles that have been divided by `unit`.
  MergeNode finish(double rho, double unit);

  const Range rows;
  const Index middle;
  std::vector<Index> kept;  ///< by ascending pole
  std::vector<Index> deflated;

 private:
  struct Rotation {
    double cosine = 1;
    double sine = 0;
  };
  Rotation rotation(Index p, Index q);

  Frontier& frontier_;
  View<double> table_;
  std::vector<double> coupling_;
  Index rotations_ = 0;
};

Leaf solve_tridiagonal_leaf(const Diagonals& matrix, Range rows);
MergeNode deflate_tridiagonal(const Diagonals& matrix, Merge& merge);

Leaf solve_bidiagonal_leaf(const Diagonals& matrix, Range columns);
MergeNode deflate_bidiagonal(const Diagonals& matrix, Merge& merge);

}  // namespace eigenstream
