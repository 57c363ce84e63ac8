#include "solver/vectors/cost.hpp"

#include "solver/overlap/cost.hpp"
#include "solver/panel/panel.hpp"
#include "solver/state/stages.hpp"
#include "solver/tree/cost.hpp"
#include "solver/vectors/projection.hpp"
#include "solver/vectors/slabs.hpp"

namespace eigenstream {
namespace {

void estimate_projection(CostModel& model, const StageFootprint& stage) {
  const Blocking& blocking = model.plan.blocking;
  const auto columns = static_cast<double>(projected_columns(model.problem)) / model.workers;
  const double rounds = std::ceil(columns / static_cast<double>(blocking.slab));
  const double chains = blocking.one_stage() ? 0 : blocking.wide_band > blocking.band ? 2 : 1;
  // Each round forms the block reflectors and the merges' entries, which costs as much as some 300 columns do.
  const double flops = model.flop * model.n * model.n * (6 + 4 * chains) * (columns + 300 * rounds);
  const double waves = model.n * model.n / 2 / static_cast<double>(blocking.block * blocking.band);
  const double moving = model.move(model.stream_kept(stage, (1 + chains) * model.reflector_bytes(false), rounds));
  model.add(stage::project, flops * model.workers,
            std::max(moving, model.rates.product_seconds(flops, 64) + rounds * waves * std::min(chains, 1.0) * 1.5e-5));
}

}  // namespace

StageFootprint vectors_footprint(const ProblemSize& problem, const Blocking& blocking) {
  if (problem.vectors == 0) return {};
  if (problem.projected > 0)
    return {measure<ProjectionBuffers>(problem, blocking), largest_block(problem, blocking, 0)};
  return {measure<WriterBuffers>(problem, blocking) + measure<SlabBuffers>(problem, blocking),
          std::max(largest_block(problem, blocking, 0), overlap_footprint(problem, blocking).tile)};
}

void estimate_vectors(CostModel& model, const StageFootprint& stage, bool writing) {
  const ProblemSize& problem = model.problem;
  if (problem.vectors == 0) return;
  if (problem.projected > 0) return estimate_projection(model, stage);
  const Blocking& blocking = model.plan.blocking;
  const double before = model.plan.seconds();
  const auto count = static_cast<double>(problem.vectors);
  const double rounds = std::ceil(count / model.workers / static_cast<double>(blocking.slab));
  const double slab = count / model.workers / rounds;
  const double triangle = model.reflector_bytes(false);
  // The check reads an overlap matrix again, and multiplies by it in each round.
  model.move(model.keep(stage, problem.generalized ? triangle : 0));

  // `useful` is the share of a large product's rate that the stage reaches.
  const auto back = [&](const char* name, double bytes, double triangles, double useful) {
    const double flops =
        model.flop * 2 * model.n * model.n * count * triangles * static_cast<double>(problem.sides().size());
    const double compute = model.rates.product_seconds(flops / model.workers, slab) / useful;
    const double moving = model.move(model.stream_kept(stage, bytes, rounds));
    // On a shared card, one worker's copies wait for another's kernels.
    model.add(name, flops, model.machine.workers_per_card > 1 ? compute + moving : std::max(compute, moving));
  };
  estimate_tree_vectors(model, slab);
  if (!blocking.one_stage()) {
    // A GPU fuses only the widest band's reflectors.
    back(stage::back_chase(problem.singular()), triangle, 1,
         blocking.band == narrow_panel ? model.either(is_single(problem.type) ? 1.25 : 0.66, 0.6)
                                       : model.either(0.1, 0.55));
  }
  if (blocking.wide_band > blocking.band) {
    const auto wide = static_cast<double>(blocking.wide_band);
    back(stage::back_narrow, triangle, 1, 0.75 * wide / (wide + std::max(wide / 4, std::min(wide, 256.0))));
  }
  back(stage::back_dense, model.reflector_bytes(true), model.reflector_bytes(true) / triangle,
       (blocking.halves_bytes > 0 ? 2.2 : 1) / (1 + model.rates.half_depth / static_cast<double>(blocking.block)));
  if (problem.generalized) back(stage::back_overlap, 2 * triangle, 0.5, 0.8);
  if (!writing) return;

  // A file is written while later rounds are made, so only the first round, or else the last write, adds to it.
  double bytes = 0;
  for (const Side side : problem.sides())
    bytes += static_cast<double>(problem.length(side)) * count * model.entry / model.workers;
  const double making = model.plan.seconds() - before;
  model.add(stage::check_and_write, 0,
            std::max({model.move({.down = bytes}), model.writing_seconds(bytes) / rounds,
                      model.writing_seconds(bytes) - making * (1 - 1 / rounds)}));
}

}  // namespace eigenstream
