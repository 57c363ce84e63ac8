#include "solver/overlap/cost.hpp"

#include "solver/overlap/factor.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// `part` is both its flops in units of n³, and the part of the triangle that its average sweep moves.
void add_overlap_stage(CostModel& model, const char* name, double part) {
  if (!model.problem.generalized) return;
  const StageFootprint stage = overlap_footprint(model.problem, model.plan.blocking);
  const double n = model.n;
  const auto width = static_cast<double>(model.plan.blocking.panel);
  const double sweeps = part * n / width + 5;
  const bool factoring = part < 1;
  const Moved one = model.sweep(stage, model.strips(n), true);
  const Grid grid = Grid::of(model.problem.workers, 0);
  const double triangle = n * n / 2 * model.entry;
  const double down = 1 / static_cast<double>(grid.rows) - 1 / model.workers;
  const double across = 1 / static_cast<double>(grid.cols) - 1 / model.workers;
  const double panels = triangle * (factoring ? down + across : 2 * down + 3 * across);
  // A block of L crosses its owner's link whole, beside a sweep.
  const double stored = triangle * (1 - 1 / model.workers);
  const double loaded = factoring ? model.strips(n) : 0;
  Moved moved = factoring ? model.keep(stage, n * (n + width) / 2 * model.entry / model.workers)
                          : model.keep(stage, 0, model.strips(n));
  moved.up += sweeps * one.up + loaded;
  moved.down += (sweeps - 5) * one.down;
  moved.read += sweeps * one.read;
  moved.written += (sweeps - 5) * one.written;
  const Rates& rates = model.rates;
  const double flops = model.flop * part * n * n * n;
  const double compute = rates.product_seconds(flops / model.workers * (1 + 3 * width / n), width);
  const double between_sweeps = model.move({.network = panels}) + 4 * n / width * model.exchange_seconds();
  const double storing = model.move({.network = stored / model.workers}) * model.workers;
  model.add(name, flops,
            loaded / model.entry / rates.input + between_sweeps + std::max({compute, storing, model.move(moved)}));
}

}  // namespace

StageFootprint overlap_footprint(const ProblemSize& problem, const Blocking& blocking) {
  if (!problem.generalized) return {};
  return {measure<OverlapBuffers>(problem, blocking),
          std::max(footprint(problem.n, blocking.panel, size_of(problem.type)), largest_strip(problem, blocking.tile))};
}

void estimate_overlap_factor(CostModel& model) { add_overlap_stage(model, stage::factor_overlap, 1.0 / 3); }
void estimate_standard_form(CostModel& model) { add_overlap_stage(model, stage::reduce_overlap, 1); }

}  // namespace eigenstream
