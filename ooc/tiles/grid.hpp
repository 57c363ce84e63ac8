// The 2D block-cyclic distribution of a matrix of square tiles. Pure arithmetic; one worker is the 1×1 case.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream {

/// A worker's place among rows × cols of them, numbered row by row as BLACS does by default.
struct Grid {
  Index rows = 1;
  Index cols = 1;
  Index row = 0;
  Index col = 0;

  /// The squarest grid of `workers` with rows ≤ cols.
  static Grid of(int workers, int rank) {
    Index rows = 1;
    for (Index candidate = 2; candidate * candidate <= workers; ++candidate) {
      if (workers % candidate == 0) rows = candidate;
    }
    const Index cols = workers / rows;
    return {rows, cols, rank / cols, rank % cols};
  }
};

/// A worker's tiles of one block column, stacked into one matrix.
struct StripShape {
  /// Consecutive rows of the whole matrix, and where they start in the strip.
  struct Run {
    Range rows;
    Index offset = 0;

    /// The strip's rows for some of this run's.
    Range local(Range some) const { return some + (offset - rows.begin); }
  };

  Range cols;
  std::vector<Run> runs;
  Index rows = 0;
};

/// The worker's strips that are not empty, from left to right: of the whole matrix, or of its lower triangle.
inline std::vector<StripShape> strip_shapes(Index rows, Index cols, bool lower, Index tile, const Grid& grid) {
  std::vector<StripShape> strips;
  const auto blocks = split({0, rows}, tile);
  const auto columns = split({0, cols}, tile);
  for (Index j = grid.col; j < std::ssize(columns); j += grid.cols) {
    StripShape strip{.cols = columns[j], .runs = {}};
    const Index top = lower ? j + (grid.row - j % grid.rows + grid.rows) % grid.rows : grid.row;
    for (Index i = top; i < std::ssize(blocks); i += grid.rows) {
      if (!strip.runs.empty() && strip.runs.back().rows.end == blocks[i].begin) {
        strip.runs.back().rows.end = blocks[i].end;
      } else {
        strip.runs.push_back({blocks[i], strip.rows});
      }
      strip.rows += blocks[i].size();
    }
    if (strip.rows > 0) strips.push_back(std::move(strip));
  }
  return strips;
}

inline std::vector<StripShape> lower_strips(Index n, Index tile, const Grid& grid) {
  return strip_shapes(n, n, true, tile, grid);
}

}  // namespace eigenstream
