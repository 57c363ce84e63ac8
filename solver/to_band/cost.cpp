#include "solver/to_band/cost.hpp"

#include "solver/panel/cost.hpp"
#include "solver/state/stages.hpp"
#include "solver/to_band/dense_to_band.hpp"
#include "solver/to_band/one_stage.hpp"

namespace eigenstream {
namespace {

/// The rows of panels that a worker receives for one step. Along each course of the grid that a panel takes, it gets
/// the rest of V and of W or their like, and the parts of one sum. Before that, it gets its share of the panel.
double rows_received(const CostModel& model, double height, double order) {
  const Grid grid = Grid::of(model.problem.workers, 0);
  const double down = height * (1.0 / static_cast<double>(grid.rows) - 1 / model.workers);
  const double across = order * (1.0 / static_cast<double>(grid.cols) - 1 / model.workers);
  const double shares = (height + (model.problem.singular() ? order : 0)) / model.workers;
  return 3 * (down + across) + shares * (1 - 1 / static_cast<double>(grid.cols));
}

/// How many times the mean the busiest worker has of a trailing matrix.
double imbalance(const CostModel& model, double order, double tile) {
  const Grid grid = Grid::of(model.problem.workers, 0);
  const auto uneven = static_cast<double>(grid.rows + grid.cols - 2) * tile / 2;
  return model.machine.workers_per_card > 1 ? 1 : std::min(1 + uneven / order, model.workers);
}

/// The time from one product with the matrix to the next, in which all workers wait for the same panel.
double gap_seconds(CostModel& model, double height, double order) {
  const Blocking& blocking = model.plan.blocking;
  const auto wide = static_cast<double>(blocking.wide_band);
  const double sweeps = model.problem.singular() ? 2 : 1;
  const double held = static_cast<double>(blocking.panels_held) * (blocking.look_ahead ? 2 : 1);
  const auto rows_of_grid = static_cast<double>(Grid::of(model.problem.workers, 0).rows);
  // Each level of the tree of QRs is one more factorization, and two more exchanges.
  const double levels = std::ceil(std::log(model.workers) / std::log(most_qr_children));
  const double stacked = levels * std::min<double>(model.workers, most_qr_children) * wide;
  const double rows = (4 + (levels > 0 ? 2 : 0) + 4 * held + 2) * height / model.workers +
                      2 * held * height / rows_of_grid + 4 * stacked;
  const double exchanges = sweeps * (3 + 2 * levels) + (model.problem.singular() ? 0 : 2);
  return panel_seconds(model, model.flop * rows * wide * wide, sweeps * wide * (1 + levels)) +
         exchanges * model.exchange_seconds() + 2 * sweeps * stacked * wide * model.entry / model.rates.network +
         model.move(
             {.network = (rows_received(model, height, order) + 3 * sweeps * levels * wide) * wide * model.entry});
}

/// Each column reads and writes the trailing matrix, and what shared memory does not hold of it takes longer.
double one_stage_seconds(CostModel& model, const StageFootprint& stage) {
  // Fitted on Hopper cards.
  constexpr double column = 2.3e-6;
  constexpr double shared_bytes = 28e6;
  constexpr double shared_rate = 15e12;
  constexpr double cached_rate = 4e12;
  const double n = model.n;
  const double kept = std::min(n, std::sqrt(shared_bytes / model.entry));
  const double beyond = (n - kept) * (n - kept) * (n + 2 * kept);
  const double passes = 2 * model.entry / 3 * (n * n * n / shared_rate + beyond / cached_rate);
  return n * column + passes + model.move(model.keep(stage, model.reflector_bytes(true)));
}

double banded_seconds(CostModel& model, const StageFootprint& stage) {
  const Blocking& blocking = model.plan.blocking;
  const double n = model.n;
  const auto wide = static_cast<double>(blocking.wide_band);
  const auto held = static_cast<double>(blocking.panels_held);
  const auto tile = static_cast<double>(std::min(model.problem.n, blocking.tile));
  const bool singular = model.problem.singular();
  const double sweeps = singular ? 2 : 1;
  const double reflectors = model.reflector_bytes(true) / (n * n);
  double seconds = singular ? panel_seconds(model, model.flop * 3 * model.rows * wide * wide, std::min(n, wide)) : 0;
  double order = n - wide;
  for (; order > 0; order -= wide) {
    // A strip keeps its full size until its last column is finished.
    const double live = model.strips(n - std::floor((n - order) / tile) * tile);
    const double streamed = model.plan.streamed ? live - model.staying(stage, live, singular ? 1 : order / n) : 0;
    // What this sweep loads was stored by the one before, but the first changes nothing, and loading is counted on
    // its own.
    const double stored = order + 2 * wide < n ? streamed / held : 0;
    const double kept = reflectors * wide * (2 * order + wide);
    Moved moved = model.keep(stage, kept, live);
    const double height = model.rows - n + order;
    // A panel's reflectors all go to one worker.
    const double storing =
        model.move({.network = kept * (1 - 1 / model.workers)}) * model.workers + 4 * sweeps * model.exchange_seconds();
    moved.up += sweeps * streamed;
    moved.down += stored;
    moved.read += sweeps * streamed * model.on_disk(live);
    moved.written += stored * model.on_disk(live);

    const double entries = singular ? height * order / model.workers : model.strips(order) / model.entry;
    const double half = model.flop * 4 * wide * entries * imbalance(model, order, tile);
    const double update = model.rates.product_seconds(half, 2 * wide * held);
    const double product = model.rates.product_seconds(half, 4 * wide);
    const double gap = gap_seconds(model, height, order);
    const double moving = model.move(moved);
    seconds += blocking.look_ahead ? std::max(gap, update) + std::max({product, storing, moving})
                                   : gap + storing + std::max(update + product, moving);
  }
  return seconds + model.move(model.keep(stage, reflectors * (order + wide) * (order + wide)));
}

}  // namespace

StageFootprint to_band_footprint(const ProblemSize& problem, const Blocking& blocking) {
  const auto banded = problem.singular() ? general_reduction_bytes : hermitian_reduction_bytes;
  return {blocking.one_stage() ? measure<OneStageBuffers>(problem.n, problem.type) : banded(problem, blocking),
          std::max(largest_strip(problem, blocking.tile), largest_block(problem, blocking, blocking.wide_band))};
}

void estimate_to_band(CostModel& model, const StageFootprint& stage) {
  const double n = model.n;
  model.add(stage::dense_to_band, model.flop * 4 * n * n * (model.problem.singular() ? model.rows - n / 3 : n / 3),
            model.plan.blocking.one_stage() ? one_stage_seconds(model, stage) : banded_seconds(model, stage));
}

}  // namespace eigenstream
