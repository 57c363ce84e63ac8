#include "solver/plan/sizing.hpp"
#include "solver/form/cost.hpp"

#include "ooc/tiles/grid.hpp"
#include "ooc/tiles/planner.hpp"
#include "solver/chase/cost.hpp"
#include "solver/iterative/iterative.hpp"
#include "solver/methods/vendor.hpp"
#include "solver/panel/panel.hpp"
#include "solver/plan/direct_cost.hpp"
#include "solver/tall/tall.hpp"
#include "solver/to_band/one_stage.hpp"
#include "solver/vectors/projection.hpp"

namespace eigenstream {
namespace {

/// The largest of each block size that is worth having.
struct Ceilings {
  Index tile;
  Index block;
  Index chunk;
  Index leaf;
  Index slab;
  Index overlap;
  Index tall;   ///< on an H100 the panel kernel keeps this many rows in shared memory
  Index held;   ///< columns whose update is deferred
  Index width;  ///< of an iteration's block, when the matrix is streamed; a quarter of it otherwise
};
constexpr Ceilings cuda_ceilings{.tile = 4096,
                                 .block = 1024,
                                 .chunk = 4096,
                                 .leaf = 64,
                                 .slab = 16384,
                                 .overlap = 1024,
                                 .tall = 49152,
                                 .held = 512,
                                 .width = 256};
constexpr Ceilings cpu_ceilings{.tile = 256,
                                .block = 192,
                                .chunk = 768,
                                .leaf = 32,
                                .slab = 2048,
                                .overlap = 256,
                                .tall = 4096,
                                .held = 128,
                                .width = 96};

constexpr Index smallest_band = 4;
/// A smaller matrix has no product that gains from the half-precision units.
constexpr Index least_split_order = 2048;
/// A smaller matrix's updates are shorter than the launches of the work on a panel.
constexpr Index least_look_ahead_order = 8192;
/// The host solves a leaf of this order in the time that a level of the tree takes to launch.
constexpr Index one_stage_leaf = 32;
/// On an H100 a block of 512 reflectors is applied a tenth faster, for each of them, than one of 448.
constexpr Index gpu_product_tile = 128;
constexpr std::array band_multiples{1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128};

/// On an H200 a GPU's largest tiles and blocks gain 3% at order 32,768, and below this order waste more than they gain.
constexpr Index least_order_for_largest_blocks = 20'000;

Ceilings ceilings_of(const ProblemSize& problem, const Resources& worker) {
  if (worker.kind != DeviceKind::cuda) return cpu_ceilings;
  Ceilings ceilings = cuda_ceilings;
  if (problem.n < least_order_for_largest_blocks) {
    ceilings.tile /= 2;
    ceilings.block /= 2;
    ceilings.slab /= 2;
  }
  return ceilings;
}

/// Columns of the matrix that the budget would hold.
Index columns_in_budget(const ProblemSize& problem, const Resources& worker) {
  return (arena_bytes(worker) - problem.reserved) / (leading_dimension(problem.rows()) * size_of(problem.type));
}

/// Diagonal tiles are stored in full, and workers need several tiles each to stay level.
Index tile_limit(const ProblemSize& problem, const Resources& worker, Index unit) {
  const Index tiles_across = 4 * Grid::of(problem.workers, 0).cols;
  Index tile = ceilings_of(problem, worker).tile;
  // Strips in flight take room from those that stay. At order 150,000 the largest doubled an H100's traffic.
  if (tile == cuda_ceilings.tile && strip_bytes(problem, tile) > arena_bytes(worker)) tile /= 2;
  return std::min(tile, round_up(ceil_div(problem.n, tiles_across), unit));
}

/// As a reduction's matrix shrinks, the workers' shares of it differ by up to a row and a column of tiles. That matters
/// less if they share a card, since one that waits leaves it to the others.
Index reduction_tile_limit(const ProblemSize& problem, const Machine& machine, Index unit) {
  const Resources& worker = machine.worker;
  const Index limit = tile_limit(problem, worker, unit);
  if (problem.workers == 1) return limit;
  const Index tiles_across = (machine.workers_per_card == problem.workers ? 8 : 16) * Grid::of(problem.workers, 0).cols;
  const Index level = std::max(ceil_div(problem.n, tiles_across), ceilings_of(problem, worker).tile / 4);
  return std::min(limit, round_up(level, unit));
}

/// It needs room for a second batch of updates, and a matrix that is streamed would cross the link more often. The
/// CPU's cores are all busy with a panel or with a product, so they gain nothing.
Blocking with_look_ahead(const ProblemSize& problem, const Resources& worker, const Blocking& blocking) {
  if (worker.kind != DeviceKind::cuda || blocking.one_stage() || problem.n < least_look_ahead_order) return blocking;
  Blocking ahead = blocking;
  ahead.look_ahead = true;
  if (blocking.halves_bytes == 0) ahead.panels_held = ceil_div(blocking.panels_held, 2);
  const Index needed = direct_footprint(problem, ahead).dense_to_band.with_tiles(1) + strip_bytes(problem, ahead.tile);
  return needed <= arena_bytes(worker) ? ahead : blocking;
}

/// It depends on the order, the type and the budget alone, so that a factor serves every later solve.
Index overlap_width(const ProblemSize& problem, const Resources& worker) {
  if (!problem.generalized) return 0;
  if (problem.resume.panel > 0) return problem.resume.panel;
  const Index width =
      std::min({columns_in_budget(problem, worker) / 16, ceilings_of(problem, worker).overlap, ceil_div(problem.n, 4)});
  return width > 32 ? round_down(width, 32) : std::max<Index>(width, 1);
}

/// Sizes everything else to the budget, with room for the `tiles` of that many tasks in every stage.
std::optional<Blocking> fit_blocking(const ProblemSize& problem, const Machine& machine, Index band, Index wide,
                                     Index tiles) {
  const Resources& worker = machine.worker;
  const Ceilings ceilings = ceilings_of(problem, worker);
  const Index arena = arena_bytes(worker);
  const Index n = problem.n;
  const Index columns = columns_in_budget(problem, worker);
  const Index room = columns / 18 > gpu_product_tile && worker.kind == DeviceKind::cuda
                         ? round_down(columns / 18, gpu_product_tile)
                         : columns / 20;
  Index block = std::max(band, round_down(std::min({ceilings.block, room, round_up(n, band)}), band));
  while (problem.resume.block_multiple(n) % block != 0) block -= band;
  Blocking blocking{.tile = band,
                    .wide_band = wide,
                    .band = band,
                    .block = block,
                    .chunk = block,
                    .leaf = std::clamp<Index>(std::min(columns / 8, std::max(n / 64, band == 1 ? one_stage_leaf : 0)),
                                              8, ceilings.leaf),
                    .slab = 1,
                    .panel = overlap_width(problem, worker)};
  // Each panel is corrected by all that are held, which is to stay a small part of a worker's work and memory.
  const Index order_met = n / Grid::of(problem.workers, 0).cols;
  blocking.panels_held = std::max<Index>(std::min({ceilings.held, order_met / 32, columns / 32}) / wide, 1);
  if (worker.kind == DeviceKind::cuda && is_single(problem.type) && n >= least_split_order)
    blocking.halves_bytes =
        std::min(arena / 16, (problem.rows() + std::max(ceilings.slab, wide)) * 3 * 1024 * size_of(problem.type));
  if (problem.resume.phase == Phase::vectors) blocking.leaf = problem.resume.leaf;
  const auto grow = [&](Index Blocking::* size, Index unit, Index limit,
                        std::initializer_list<StageFootprint DirectFootprint::*> stages) {
    blocking.*size = largest_that(unit, limit, [&](Index candidate) {
      blocking.*size = candidate;
      const DirectFootprint needs = direct_footprint(problem, blocking);
      return std::ranges::all_of(stages, [&](auto stage) { return (needs.*stage).with_tiles(tiles) <= arena; });
    });
    return blocking.*size > 0;
  };

  if (!grow(&Blocking::tile, band, reduction_tile_limit(problem, machine, band),
            {&DirectFootprint::overlap, &DirectFootprint::dense_to_band, &DirectFootprint::slabs}) ||
      !grow(&Blocking::chunk, block, std::min(ceilings.chunk, round_up(n, block)),
            {&DirectFootprint::narrow_band, &DirectFootprint::tridiagonal, &DirectFootprint::tree})) {
    return std::nullopt;
  }
  if (blocking.tile > wide) blocking.tile = round_down(blocking.tile, wide);
  blocking = with_look_ahead(problem, worker, blocking);
  blocking = with_convoys(problem, blocking, machine);
  if (problem.vectors == 0) return blocking;

  const Index share = ceil_div(problem.projected > 0 ? projected_columns(problem) : problem.vectors, problem.workers);
  // A file is slow, so it is to get its first vectors early.
  const Index slab_limit = std::min({share, ceilings.slab, machine.writes_files ? cuda_ceilings.slab / 2 : share});
  blocking.slab_copies = 2;
  if (share == slab_limit || !grow(&Blocking::slab, slab_limit, slab_limit, {&DirectFootprint::slabs})) {
    blocking.slab_copies = 1;
    if (!grow(&Blocking::slab, 1, slab_limit, {&DirectFootprint::slabs})) return std::nullopt;
  }
  return blocking;
}

/// On the CPU, the vendor's method is the same thing.
bool takes_one_stage(const ProblemSize& problem, const Resources& worker) {
  return worker.kind == DeviceKind::cuda && problem.workers == 1 && !problem.singular() &&
         problem.n <= largest_one_stage_order;
}

std::optional<SolverPlan> fastest_banded(const ProblemSize& problem, const Machine& machine, bool any) {
  std::optional<SolverPlan> best;
  const auto consider = [&](Index band, Index wide, Index tiles = tiles_in_flight) {
    const auto blocking = fit_blocking(problem, machine, band, wide, tiles);
    if (!blocking) return false;
    SolverPlan plan = any ? SolverPlan{.blocking = *blocking} : estimate_direct(problem, *blocking, machine);
    if (!best || plan.seconds() < best->seconds()) best = std::move(plan);
    return true;
  };
  if (problem.resume.phase >= Phase::dense_to_band) {
    // The bands are fixed, and other workers may need more room for them. It is taken from the copies' overlap.
    for (Index tiles = tiles_in_flight; tiles > 0 && !best; --tiles)
      consider(problem.resume.band, problem.resume.wide_band, tiles);
    return best;
  }
  // Below 32 a band is slow on any device, and is only for a budget that allows no other.
  for (Index band = any ? smallest_band : narrow_panel; band >= smallest_band && (!best || band >= narrow_panel / 2);
       band /= 2) {
    for (const Index multiple : band_multiples) {
      if ((multiple > 1 && 4 * multiple * band > problem.n) || !consider(band, multiple * band) || any) break;
    }
  }
  if (!any && takes_one_stage(problem, machine.worker)) consider(1, 1);
  return best;
}

std::optional<SolverPlan> fastest_tall(const ProblemSize& problem, const Machine& machine, bool any) {
  const Index n = problem.n;
  const auto fits = [&](Index panel) {
    const TallFootprint needs = tall_footprint(problem, panel);
    return std::max(needs.qr.with_tiles(tiles_in_flight), needs.vectors.with_tiles(tiles_in_flight)) <=
           arena_bytes(machine.worker);
  };
  // Every worker is to have blocks, and each block is to be worth a task.
  const Index worthwhile = std::max({ceilings_of(problem, machine.worker).tall, 8 * n, (Index{1} << 20) / n});
  const Index limit = std::min(worthwhile, ceil_div(problem.long_side, problem.workers));
  const Index panel =
      problem.resume.phase == Phase::tall_qr ? problem.resume.panel : std::max(2 * n, largest_that(1, limit, fits));
  auto triangle = fits(panel) ? fastest_banded(triangle_problem(problem), machine, any) : std::nullopt;
  if (!triangle || any) return triangle;
  triangle->blocking.panel = panel;
  return estimate_direct(problem, triangle->blocking, machine);
}

}  // namespace

Index largest_that(Index unit, Index limit, const std::function<bool(Index)>& fits) {
  Index low = 0;
  for (Index high = std::max<Index>(limit / unit, 1); low < high;) {
    const Index middle = (low + high + 1) / 2;
    if (fits(middle * unit)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low * unit;
}

std::optional<SolverPlan> fastest_direct(const ProblemSize& problem, const Machine& machine, bool any) {
  if (problem.resume.phase == Phase::tall_qr) return fastest_tall(problem, machine, any);
  auto banded = fastest_banded(problem, machine, any);
  if (problem.long_side < 2 * problem.n || problem.resume.phase > Phase::tall_qr) return banded;
  auto tall = fastest_tall(problem, machine, any);
  return tall && (!banded || tall->seconds() < banded->seconds()) ? tall : banded;
}

std::optional<SolverPlan> fit_vendor(const ProblemSize& problem, const Machine& machine) {
  const Blocking blocking{.tile = std::clamp<Index>(problem.n / 8, 8, cuda_ceilings.tile / 2),
                          .slab = problem.vectors,
                          .panel = overlap_width(problem, machine.worker)};
  if (vendor_footprint(problem, machine.worker.kind, blocking) > arena_bytes(machine.worker)) return std::nullopt;
  return estimate_vendor(problem, blocking, machine);
}

std::optional<SolverPlan> fit_iterative(const ProblemSize& problem, const Machine& machine, Index count) {
  const Resources& worker = machine.worker;
  const Index arena = arena_bytes(worker);
  const Index n = problem.n;
  // A wide block costs no more than a narrow one while the link is the limit, and converges in fewer passes.
  const Index read_in_pass = problem.formation.is_product() ? most_forming_bytes(problem, worker.kind) / problem.workers
                                                            : strip_bytes(problem, tile_limit(problem, worker, 1));
  const bool streamed = read_in_pass > arena * 3 / 4;
  const Index padded = count + std::max<Index>(count / 2, 4);
  const Index widest = std::min(
      n, std::max(round_up(padded, 8), std::min(ceilings_of(problem, worker).width / (streamed ? 1 : 4), n / 32)));

  constexpr Index widest_panel = 512;
  // The basis gives way first, and then the block.
  Blocking blocking{.tile = std::min(n, smallest_band)};
  const auto fits = [&](Index width, Index blocks, Index room) {
    blocking.width = width;
    blocking.basis = std::min(n, blocks * width);
    if (problem.generalized) blocking.panel = std::min(blocking.tile, widest_panel);
    return iterative_footprint(problem, blocking, worker.kind).with_tiles(tiles_in_flight) <= room;
  };
  constexpr Index deep_basis = 2048;
  const Index most_blocks = std::clamp<Index>((problem.singular() ? deep_basis / 2 : deep_basis) / widest, 3, 8);
  const Index roomy = arena * 3 / 4;
  Index blocks = most_blocks;
  while (blocks > 4 && !fits(widest, blocks, roomy)) --blocks;
  const Index width = std::max(count, largest_that(1, widest, [&](Index some) { return fits(some, blocks, roomy); }));
  while (blocks > 2 && !fits(width, blocks, arena)) --blocks;
  if (!fits(width, blocks, arena)) return std::nullopt;

  const Index unit = blocking.tile;
  blocking.tile = largest_that(unit, tile_limit(problem, worker, unit), [&](Index tile) {
    blocking.tile = tile;
    return fits(width, blocks, arena);
  });
  if (blocking.tile > narrow_panel) blocking.tile = round_down(blocking.tile, narrow_panel);
  if (problem.generalized) blocking.panel = std::min(blocking.tile, widest_panel);
  return estimate_iterative(problem, blocking, machine);
}

}  // namespace eigenstream
