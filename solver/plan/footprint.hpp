// The device memory that each stage of a method needs, measured with the layouts that the stages themselves use.
#pragma once

#include "solver/state/problem_size.hpp"

namespace eigenstream {

struct StageFootprint {
  Index workspace = 0;
  Index tile = 0;  ///< the most that one task needs

  Index with_tiles(Index count) const { return workspace + count * tile; }
};

/// On the worker that needs the most. A stage that does not run needs nothing.
struct DirectFootprint {
  StageFootprint overlap;
  StageFootprint dense_to_band;  ///< and loading
  StageFootprint narrow_band;
  StageFootprint tridiagonal;
  StageFootprint tree;
  StageFootprint slabs;
};

DirectFootprint direct_footprint(const ProblemSize& problem, const Blocking& blocking);

StageFootprint iterative_footprint(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind);

/// The strips of worker 0, which has the most.
Index strip_bytes(const ProblemSize& problem, Index tile);

Index vendor_footprint(const ProblemSize& problem, DeviceKind kind, const Blocking& blocking);

}  // namespace eigenstream
