// The device memory of the SVD of a tall matrix.
#pragma once

#include "solver/plan/footprint.hpp"

namespace eigenstream {

/// The SVD of the triangle, which runs beside the root's buffers.
ProblemSize triangle_problem(const ProblemSize& tall);

struct TallFootprint {
  StageFootprint qr;
  StageFootprint vectors;
};

TallFootprint tall_footprint(const ProblemSize& problem, Index panel);

}  // namespace eigenstream
