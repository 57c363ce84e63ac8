// ScaLAPACK's 2D block-cyclic layout, with any block sizes and first process. Pure arithmetic.
#pragma once

#include <vector>

#include "ooc/core/view.hpp"

namespace eigenstream {

/// How the rows, or the columns, of a matrix are dealt out to a line of processes.
struct CyclicAxis {
  Index size = 0;
  Index block = 1;
  Index processes = 1;
  Index first = 0;  ///< the process that holds index 0

  /// Consecutive indices of one process, and where they start in its local array.
  struct Run {
    Range indices;
    Index offset = 0;

    Range local() const { return {offset, offset + indices.size()}; }
  };

  /// How many of the indices below `end` belong to `process`.
  Index count(Index process, Index end) const {
    const Index cycle = block * processes;
    return (end / cycle * block) + std::clamp<Index>((end % cycle) - (turn(process) * block), 0, block);
  }
  Index count(Index process) const { return count(process, size); }

  /// A process's part of a range is consecutive in its local array.
  Range local(Index process, Range indices) const {
    return {count(process, indices.begin), count(process, indices.end)};
  }

  std::vector<Run> runs(Index process, Range indices) const {
    std::vector<Run> found;
    for (Range rest = local(process, indices); !rest.empty();) {
      const Index within = rest.begin % block;
      const Index begin = (((rest.begin / block * processes) + turn(process)) * block) + within;
      const Index length = processes == 1 ? rest.size() : std::min(rest.size(), block - within);
      found.push_back({{begin, begin + length}, rest.begin});
      rest.begin += length;
    }
    return found;
  }

  bool operator==(const CyclicAxis&) const = default;

 private:
  Index turn(Index process) const { return (process - first + processes) % processes; }
};

/// A distributed matrix as one process sees it.
struct BlockCyclicMatrix {
  CyclicAxis rows;
  CyclicAxis cols;
  Index grid_row = -1;  ///< both are −1 on a process outside the grid, whose other members mean nothing
  Index grid_col = -1;
  AnyView local;

  bool in_grid() const { return grid_row >= 0; }
};

}  // namespace eigenstream
