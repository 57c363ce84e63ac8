#include "solver/chase/cost.hpp"

#include "solver/chase/final_chase.hpp"
#include "solver/chase/narrow_band.hpp"
#include "solver/panel/cost.hpp"
#include "solver/panel/panel.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// An SVD's steps do more than a Hermitian band's.
double step_weight(const CostModel& model) { return model.problem.singular() ? 4.0 / 3 : 1; }

double dealing_seconds(CostModel& model, const StageFootprint& stage) {
  Moved moved = model.keep(stage, model.reflector_bytes(false));
  const double sent = model.reflector_bytes(false) * (model.workers - 1);
  moved.network = sent / model.workers;
  return model.move(moved) / 2 + sent / model.rates.network;
}

}  // namespace

StageFootprint narrowing_footprint(const ProblemSize& problem, const Blocking& blocking) {
  if (blocking.wide_band == blocking.band) return {};
  return {narrowing_bytes(problem, blocking), largest_block(problem, blocking, blocking.wide_band)};
}

StageFootprint chase_footprint(const ProblemSize& problem, const Blocking& blocking) {
  if (blocking.one_stage()) return {};
  return {final_chase_bytes(problem, blocking), largest_block(problem, blocking, blocking.band)};
}

void estimate_narrowing(CostModel& model, const StageFootprint& stage) {
  const double n = model.n;
  const auto wide = static_cast<double>(model.plan.blocking.wide_band);
  const auto band = static_cast<double>(model.plan.blocking.band);
  if (wide == band) return;
  const double chunks = n / static_cast<double>(model.plan.blocking.chunk);
  const double flops = step_weight(model) * model.flop * 6 * n * n * wide;
  const double panels = (2 * n / band + chunks * n / wide / 2) * (model.problem.singular() ? 2 : 1);
  model.add(stage::narrow_band, flops,
            model.rates.product_seconds(flops, band) + panels * band * panel_column_seconds(model) +
                dealing_seconds(model, stage));
}

void estimate_chase(CostModel& model, const StageFootprint& stage) {
  if (model.plan.blocking.one_stage()) return;
  const double n = model.n;
  const auto band = static_cast<double>(model.plan.blocking.band);
  const double chunks = n / static_cast<double>(model.plan.blocking.chunk);
  const double weight = model.entry / sizeof(double);
  // A GPU's step takes a latency that the band does not change, and a core's takes its arithmetic.
  const double step = model.either(4e-6 * std::max(1.0, weight),
                                   8e-6 * weight * std::sqrt(model.flop) * std::pow(band / narrow_panel, 2));
  const double at_once = model.either(110, model.rates.cores);
  const double steps = std::max(2 * n + chunks * n / band / 2, n * n / (2 * band) / at_once);
  model.add(stage::chase(model.problem.singular()), step_weight(model) * model.flop * 6 * n * n * band,
            steps * step * step_weight(model) + dealing_seconds(model, stage));
}

}  // namespace eigenstream
