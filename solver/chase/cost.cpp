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

/// The times of a band's sweeps, for each way to share them.
struct SweepCost {
  Index shift = 0;
  Index length = 0;
  Index pace = 0;
  double stored_rows = 0;
  double alone = 0;                           ///< on worker 0
  std::function<double(double sweeps)> wave;  ///< of a convoy

  /// What a worker receives of the band.
  double bytes(const CostModel& model, Index convoy) const {
    return model.n / static_cast<double>(convoy) / model.workers * model.n / 2 * stored_rows * model.entry;
  }

  /// A convoy starts when the one before it is far enough ahead, and when its worker has finished an earlier one.
  double seconds(const CostModel& model, Index convoy) const {
    if (convoy == 0) return alone;
    const Index sweeps = convoy / shift;
    const auto leg = static_cast<double>(leg_waves(sweeps, pace));
    const auto start = static_cast<double>(pace * sweeps);
    const double lag = start + leg + 1;
    const double levels = model.n / static_cast<double>(length);
    const double excess = std::max((levels + start) / model.workers - lag, 0.0);
    const double chunks = std::ceil(model.n / model.workers / static_cast<double>(model.plan.blocking.chunk));
    const double waves = model.n / static_cast<double>(convoy) * (lag + excess * excess * model.workers / levels / 2) +
                         chunks * levels / 2;
    const double wave_bytes = static_cast<double>(length) * stored_rows * model.entry;
    return waves *
           (wave(static_cast<double>(sweeps)) + wave_bytes / model.rates.network + model.exchange_seconds() / leg);
  }

  /// A relay is to add at most half to what a worker has received in the reduction to a band.
  Index fastest_convoy(const CostModel& model) const {
    const double most_bytes = 1.5 * model.n * model.n * model.entry / std::sqrt(model.workers);
    Index best = 0;
    for (Index convoy = shift; convoy <= model.plan.blocking.chunk; convoy += shift) {
      if (model.plan.blocking.chunk % convoy != 0 || bytes(model, convoy) > most_bytes) continue;
      if (seconds(model, convoy) < seconds(model, best)) best = convoy;
    }
    return best;
  }

  /// With the dealing of the reflectors, which worker 0 sends alone if it made them all.
  double book(CostModel& model, const StageFootprint& stage, Index convoy) const {
    Moved moved = model.keep(stage, model.reflector_bytes(false));
    const double dealt = model.reflector_bytes(false) * (1 - 1 / model.workers);
    moved.network = dealt;
    const double dealing = model.move(moved) / 2 + dealt * (convoy > 0 ? 1 : model.workers) / model.rates.network;
    if (convoy > 0) model.move({.network = bytes(model, convoy)});
    return seconds(model, convoy) + dealing;
  }
};

double sweep_flops(const CostModel& model, Index length) {
  return step_weight(model) * model.flop * 6 * model.n * model.n * static_cast<double>(length);
}

SweepCost narrowing_cost(const CostModel& model) {
  const Blocking& blocking = model.plan.blocking;
  const double n = model.n;
  const auto wide = static_cast<double>(blocking.wide_band);
  const auto band = static_cast<double>(blocking.band);
  const double chunks = n / static_cast<double>(blocking.chunk);
  const double products = model.rates.product_seconds(sweep_flops(model, blocking.wide_band), band);
  const double step = products / (n * n / (2 * band * wide));
  const double panels = (model.problem.singular() ? 2 : 1) * band * panel_column_seconds(model);
  return {.shift = blocking.band,
          .length = blocking.wide_band,
          .pace = narrowing_pace,
          .stored_rows = 3 * wide,
          .alone = products + (2 * n / band + chunks * n / wide / 2) * panels,
          .wave = [=](double sweeps) { return panels + sweeps * step; }};
}

SweepCost chase_cost(const CostModel& model) {
  const Blocking& blocking = model.plan.blocking;
  const double n = model.n;
  const auto band = static_cast<double>(blocking.band);
  const double chunks = n / static_cast<double>(blocking.chunk);
  const double weight = model.entry / sizeof(double);
  // A GPU's step takes a latency that the band does not change, and a core's takes its arithmetic. An H100 was measured
  // at orders from 4,096 to 100,000.
  const double step =
      step_weight(model) * model.either(2.6e-6 * std::max(1.0, weight * std::sqrt(weight)),
                                        8e-6 * weight * std::sqrt(model.flop) * std::pow(band / narrow_panel, 2));
  const double at_once = model.either(96, model.rates.cores);
  return {.shift = 1,
          .length = blocking.band,
          .pace = sweep_pace,
          .stored_rows = (model.problem.singular() ? 3 : 2) * band,
          .alone = step * std::max(2 * n + chunks * n / band / 2, n * n / (2 * band) / at_once),
          .wave = [=](double sweeps) { return step * std::max(1.0, sweeps / at_once); }};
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

Blocking with_convoys(const ProblemSize& problem, Blocking blocking, const Machine& machine) {
  if (problem.workers == 1 || machine.workers_per_card > 1) return blocking;
  const CostModel model(problem, blocking, machine, Method::direct);
  if (blocking.wide_band > blocking.band) blocking.narrowing_convoy = narrowing_cost(model).fastest_convoy(model);
  blocking.chase_convoy = chase_cost(model).fastest_convoy(model);
  return blocking;
}

void estimate_narrowing(CostModel& model, const StageFootprint& stage) {
  const Blocking& blocking = model.plan.blocking;
  if (blocking.wide_band == blocking.band) return;
  model.add(stage::narrow_band, sweep_flops(model, blocking.wide_band),
            narrowing_cost(model).book(model, stage, blocking.narrowing_convoy));
}

void estimate_chase(CostModel& model, const StageFootprint& stage) {
  const Blocking& blocking = model.plan.blocking;
  if (blocking.one_stage()) return;
  model.add(stage::chase(model.problem.singular()), sweep_flops(model, blocking.band),
            chase_cost(model).book(model, stage, blocking.chase_convoy));
}

}  // namespace eigenstream
