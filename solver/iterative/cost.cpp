// The memory and the time of the iterative method.
#include "solver/form/cost.hpp"
#include "solver/iterative/dense_operators.hpp"
#include "solver/iterative/iterative.hpp"
#include "solver/load/load.hpp"
#include "solver/methods/vendor.hpp"
#include "solver/overlap/cost.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// The host's part in the rounds that make one block orthonormal.
constexpr double orthonormalizing_latency = 1e-3;

/// Adds the stages that make the tiles.
StageEstimate estimate_tile_products(CostModel& model, const StageFootprint& needs, double passes) {
  estimate_overlap_factor(model);
  estimate_load(model, needs);
  estimate_standard_form(model);
  const auto width = static_cast<double>(model.plan.blocking.width);
  const double flops = passes * model.flop * 2 * model.rows * model.n * width;
  const Moved one = model.sweep(needs, model.strips(model.n), false);
  const double moving = model.move({.up = passes * one.up, .read = passes * one.read});
  return {stage::iterations, flops, std::max(model.rates.product_seconds(flops / model.workers, 4 * width), moving)};
}

/// That a worker receives in an iteration: the other workers' rows of x, and the parts of its own rows of y.
double rows_exchanged(const CostModel& model) {
  const double others = 1 - 1 / model.workers;
  if (model.problem.formation.is_product()) return 3 * model.n * others;
  const Grid grid = Grid::of(model.problem.workers, 0);
  return 2 * (model.rows / static_cast<double>(grid.rows) + model.n / static_cast<double>(grid.cols)) * others;
}

}  // namespace

Index iteration_bytes(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind) {
  const KrylovSizes sizes = krylov_sizes(blocking);
  const BySide<Index> rows{ceil_div(problem.n, problem.workers), ceil_div(problem.long_side, problem.workers)};
  const Index blocks = problem.formation.is_product()
                           ? measure<WholeOperator::Blocks>(problem, widest_block(blocking))
                           : measure<TiledOperator::Blocks>(problem, blocking.tile, widest_block(blocking));
  const Index writing = measure<GatheredVectors>(problem) +
                        measure<WriterBuffers>(problem, Blocking{.slab = problem.vectors, .panel = blocking.panel});
  return blocks + measure<KrylovBuffers>(problem, rows, sizes) +
         std::max(projection_bytes(problem, kind, sizes.basis), writing);
}

StageFootprint iterative_footprint(const ProblemSize& problem, const Blocking& blocking, DeviceKind kind) {
  if (problem.formation.is_product())
    return {iteration_bytes(problem, blocking, kind) + least_product_bytes(problem, blocking.width)};
  const StageFootprint pencil = overlap_footprint(problem, blocking);
  return {std::max({iteration_bytes(problem, blocking, kind), load_bytes(problem, blocking.tile), pencil.workspace}),
          std::max(largest_strip(problem, blocking.tile), pencil.tile)};
}

SolverPlan estimate_iterative(const ProblemSize& problem, const Blocking& blocking, const Machine& machine) {
  CostModel model(problem, blocking, machine, Method::iterative);
  const StageFootprint needs = iterative_footprint(problem, blocking, machine.worker.kind);
  const auto width = static_cast<double>(blocking.width);
  const double basis = 0.75 * static_cast<double>(blocking.basis);
  const double sides = problem.singular() ? 2 : 1;
  const double lengths = model.n + static_cast<double>(problem.long_side);
  const double exchanging = model.move({.network = expected_iterations * rows_exchanged(model) * width * model.entry});
  const double passes = sides * expected_iterations;
  const StageEstimate products =
      problem.formation.is_product()
          ? estimate_data_products(model, iteration_bytes(problem, blocking, machine.worker.kind), passes)
          : estimate_tile_products(model, needs, passes);
  const double algebra =
      model.rates.product_seconds(model.flop * (12 * basis + 8 * width) * lengths * width / model.workers, width) +
      sides * orthonormalizing_latency + vendor_stage(model, basis, basis, true).seconds;
  model.add(stage::iterations, products.flops, products.seconds + exchanging + expected_iterations * algebra);
  if (problem.vectors > 0) {
    const double bytes = lengths * static_cast<double>(problem.vectors) * model.entry;
    model.add(stage::check_and_write, 0,
              std::max(model.move({.down = bytes / model.workers}), model.writing_seconds(bytes / model.workers)));
  }
  model.plan.checkpoint_bytes = 2 * problem.n * blocking.width * size_of(problem.type);
  return model.finish();
}

}  // namespace eigenstream
