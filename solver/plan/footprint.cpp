#include "solver/plan/footprint.hpp"

#include "ooc/algebra/dense.hpp"
#include "solver/chase/narrow_band.hpp"
#include "solver/iterative/krylov.hpp"
#include "solver/load/load.hpp"
#include "solver/methods/vendor.hpp"
#include "solver/overlap/factor.hpp"
#include "solver/to_band/dense_to_band.hpp"
#include "solver/to_band/one_stage.hpp"
#include "solver/vectors/slab_writer.hpp"
#include "solver/vectors/slabs.hpp"

namespace eigenstream {
namespace {

Index largest_strip(const ProblemSize& problem, Index tile) {
  const Index tiles_down = ceil_div(ceil_div(problem.rows(), tile), Grid::of(problem.workers, 0).rows);
  return footprint(std::min(problem.rows(), tiles_down * tile), std::min(problem.n, tile), size_of(problem.type));
}

Index overlap_block(const ProblemSize& problem, const Blocking& blocking) {
  return problem.generalized ? footprint(problem.n, blocking.panel, size_of(problem.type)) : 0;
}

StageFootprint overlap_footprint(const ProblemSize& problem, const Blocking& blocking) {
  if (!problem.generalized) return {};
  return {measure<OverlapBuffers>(problem, blocking.panel),
          std::max(overlap_block(problem, blocking), largest_strip(problem, blocking.tile))};
}

Index vendor_work(const ProblemSize& problem, DeviceKind kind, Index rows, Index cols, bool vectors) {
  return problem.singular() ? dense_svd_bytes(kind, rows, cols, problem.type, vectors)
                            : dense_eig_bytes(kind, cols, problem.type, vectors);
}

}  // namespace

DirectFootprint direct_footprint(const ProblemSize& problem, const Blocking& blocking) {
  const Index n = problem.n;
  const Index wide = blocking.wide_band;
  const Index longest = problem.keeps(Side::left) ? problem.long_side : n;
  const auto block_of = [&](Index band, Index reflector_rows) {
    const Index rows = std::max(band + 1, problem.vectors > 0 ? reflector_rows : 0);
    return footprint(rows, std::min(n, blocking.block), size_of(problem.type));
  };

  DirectFootprint result{.overlap = overlap_footprint(problem, blocking)};
  if (problem.resume.phase <= Phase::dense_to_band) {
    const auto banded = problem.singular() ? general_reduction_bytes : hermitian_reduction_bytes;
    const Index reduction = blocking.one_stage() ? measure<OneStageBuffers>(n, problem.type) : banded(problem, wide);
    result.dense_to_band = {std::max(reduction, measure<LoadBuffers>(problem)),
                            std::max({largest_strip(problem, blocking.tile), block_of(wide, longest)})};
  }
  if (problem.resume.phase <= Phase::narrow_band && wide > blocking.band) {
    result.narrow_band = {narrowing_bytes(problem, blocking), block_of(wide, longest)};
  }
  if (problem.resume.phase < Phase::vectors) {
    if (!blocking.one_stage())
      result.tridiagonal = {FinalChase::bytes(problem, blocking), block_of(blocking.band, longest)};
    result.tree = {measure<TreeBuffers>(n), 0};
  }
  if (problem.vectors > 0) {
    result.slabs = {measure<WriterBuffers>(problem, blocking) + measure<SlabBuffers>(problem, blocking),
                    std::max(block_of(0, longest), result.overlap.tile)};
  }
  for (auto* stage : {&result.dense_to_band, &result.narrow_band, &result.tridiagonal, &result.tree, &result.slabs}) {
    stage->workspace += problem.reserved;
  }
  return result;
}

StageFootprint iterative_footprint(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind) {
  const Index beside = std::max(vendor_work(problem, kind, blocking.basis, blocking.basis, true),
                                measure<WriterBuffers>(problem, Blocking{.slab = problem.vectors}));
  return {std::max(measure<KrylovBuffers>(problem, blocking) + beside, measure<LoadBuffers>(problem)),
          largest_strip(problem, blocking.tile)};
}

Index strip_bytes(const ProblemSize& problem, Index tile) {
  const Grid grid = Grid::of(problem.workers, 0);
  const Index tiles = ceil_div(problem.rows(), tile);
  const Index last = tiles - 1;
  const Index missing = last % grid.rows == 0 ? tiles * tile - problem.rows() : 0;
  Index bytes = 0;
  for (Index j = 0; j * tile < problem.n; j += grid.cols) {
    const Index tiles_down = last / grid.rows + 1 - (problem.singular() ? 0 : ceil_div(j, grid.rows));
    if (tiles_down <= 0) continue;
    bytes += footprint(tiles_down * tile - missing, std::min(tile, problem.n - j * tile), size_of(problem.type));
  }
  return bytes;
}

Index vendor_footprint(const ProblemSize& problem, DeviceKind kind, const Blocking& blocking) {
  return measure<VendorBuffers>(problem) +
         std::max({vendor_work(problem, kind, problem.rows(), problem.n, problem.vectors > 0),
                   measure<LoadBuffers>(problem) + largest_strip(problem, blocking.tile),
                   overlap_footprint(problem, blocking).with_tiles(1),
                   measure<WriterBuffers>(problem, blocking) + overlap_footprint(problem, blocking).tile});
}

}  // namespace eigenstream
