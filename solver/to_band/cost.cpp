#include "solver/to_band/cost.hpp"

#include "solver/panel/cost.hpp"
#include "solver/state/stages.hpp"
#include "solver/to_band/dense_to_band.hpp"
#include "solver/to_band/one_stage.hpp"

namespace eigenstream {
namespace {

/// The rows of panels that a worker receives for one step. Along each course of the grid that a panel takes, it gets
/// the rest of V and of W or their like, and the parts of one sum. The maker's collecting and dealing come on top.
double rows_received(const CostModel& model, double height, double order) {
  const Grid grid = Grid::of(model.problem.workers, 0);
  const double down = height * (1.0 / static_cast<double>(grid.rows) - 1 / model.workers);
  const double across = order * (1.0 / static_cast<double>(grid.cols) - 1 / model.workers);
  return 3 * (down + across);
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
    Moved moved = model.keep(stage, reflectors * wide * (2 * order + wide), live);
    const double height = model.rows - n + order;
    const double row_bytes = wide * model.entry;
    const double collected = 2 * (1 - 1 / model.workers) * (height + (singular ? order : 0)) * row_bytes;
    // No product runs meanwhile, and all wait for the maker's link.
    const double exchange =
        model.move({.network = rows_received(model, height, order) * row_bytes + collected / model.workers}) +
        collected / model.rates.network;
    moved.up += sweeps * streamed;
    moved.down += stored;
    moved.read += sweeps * streamed * model.on_disk(live);
    moved.written += stored * model.on_disk(live);

    const double half =
        model.flop * 4 * wide * (singular ? height * order / model.workers : model.strips(order) / model.entry);
    const double compute =
        model.rates.product_seconds(half, 2 * wide * held) + model.rates.product_seconds(half, 4 * wide);
    seconds +=
        panel_seconds(model, model.flop * (4 + (6 * held + 2) / model.workers) * height * wide * wide, sweeps * wide) +
        exchange + std::max(compute, model.move(moved));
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
