#include "solver/form/cost.hpp"

#include "ooc/tiles/planner.hpp"
#include "solver/check/check.hpp"
#include "solver/form/data_product.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

double data_entries(const CostModel& model) { return model.n * static_cast<double>(model.problem.formation.features); }

/// Packed genotypes are read as words of 16.
double entries_in_word(const CostModel& model) { return model.problem.formation.recipe == Recipe::kinship ? 16 : 1; }

double data_bytes_moved(const CostModel& model) {
  return data_entries(model) * (entries_in_word(model) > 1 ? 0.25 : model.entry);
}

/// Of all the data, by one worker.
double data_reading_seconds(const CostModel& model) {
  return data_entries(model) / entries_in_word(model) / model.rates.input;
}

/// Of one product by all workers, once the data are on the device.
double data_product_seconds(const CostModel& model, double vectors) {
  const double entries = data_entries(model) / model.workers;
  // A GPU writes unpacked genotypes before it reads them twice, and a CPU keeps them in its caches.
  const double passes = model.problem.formation.recipe == Recipe::kinship ? model.either(3, 0) : 2;
  return model.rates.product_seconds(model.flop * 4 * entries * vectors, 4 * vectors) +
         passes * entries * model.entry / model.rates.memory;
}

}  // namespace

Index least_forming_bytes(const ProblemSize& problem, Index tile) {
  if (!problem.formation) return 0;
  // A kernel's means are found in double precision, and fit_data() may be left only half of this.
  const ScalarType wide = make_scalar_type(is_complex_type(problem.type), false);
  return measure<ColumnSquares>(std::min(tile, problem.n)) +
         measure<OneMatrix>(problem.n, 2 * probe_count, problem.type) +
         2 * measure<DataBuffers>(DataUse{problem.n, wide, problem.formation, probe_count}, DataBlocking{});
}

Index most_forming_bytes(const ProblemSize& problem, DeviceKind kind) {
  if (!problem.formation) return 0;
  return std::max(data_bytes({problem.n, problem.type, problem.formation}, kind, std::numeric_limits<Index>::max()),
                  one_pass_bytes(product_use(problem.n, problem.type, problem.formation, probe_count, 1), kind));
}

StageEstimate forming_stage(const CostModel& model) {
  const Formation& formation = model.problem.formation;
  const auto features = static_cast<double>(formation.features);
  const double flops = model.flop * model.n * (model.n + static_cast<double>(model.plan.blocking.tile)) * features;
  const double speed = is_single(model.problem.type) && formation.is_product() ? model.either(3, 1) : 1;
  double forming =
      model.rates.product_seconds(flops / model.workers, std::min(features, model.either(1024, 256))) / speed;
  if (!formation.is_product()) forming += model.n * model.n / 2 / model.workers / model.either(1e11, model.rates.input);
  const double checking = formation.is_product() ? data_product_seconds(model, probe_count) : forming;
  return {stage::load, flops, forming + checking + data_reading_seconds(model) * (1 + 1 / model.workers)};
}

void estimate_load(CostModel& model, StageFootprint stage) {
  const ProblemSize& problem = model.problem;
  if (!problem.formation) return model.add_load(stage);
  const auto tiles = static_cast<double>(strip_bytes(problem, model.plan.blocking.tile));
  model.plan.streamed = model.hold(stage, tiles) > 0;

  // As form_tiles() shares out the device.
  const auto wanted = static_cast<double>(most_forming_bytes(problem, model.machine.worker.kind));
  const bool staying = model.arena - tiles >= model.arena / 8;
  const double room =
      std::min(wanted, staying ? model.arena - tiles : model.arena - static_cast<double>(tiles_in_flight * stage.tile));
  stage.workspace = std::llround(room) + (staying && room < wanted ? 0 : least_forming_bytes(problem, 1));
  const double sweeps = std::ceil(wanted / std::max(room, 1.0));
  const Moved one = model.sweep(stage, tiles, true);
  const double bytes = data_bytes_moved(model);
  const double moving = model.move({.up = bytes * (1 + 1 / model.workers) + (sweeps - 1) * one.up,
                                    .down = sweeps * one.down,
                                    .read = (sweeps - 1) * one.read,
                                    .written = sweeps * one.written});
  const StageEstimate forming = forming_stage(model);
  model.add(stage::load, forming.flops, std::max(moving, forming.seconds));
}

Index least_product_bytes(const ProblemSize& problem, Index width) {
  const DataUse use{problem.n, problem.type, problem.formation, std::max(width, probe_count)};
  return 2 * measure<DataBuffers>(use, DataBlocking{});
}

StageEstimate estimate_data_products(CostModel& model, Index workspace, double passes) {
  const ProblemSize& problem = model.problem;
  const Index width = model.plan.blocking.width;
  const DataUse use =
      product_use(problem.n, problem.type, problem.formation, std::max(width, probe_count), problem.workers);
  const DataBlocking blocking = fit_data(use, model.machine.worker.kind, arena_bytes(model.machine.worker) - workspace);
  model.hold({workspace + measure<DataBuffers>(use, blocking)}, 0);
  model.plan.streamed = blocking.held < use.formation.features;
  const double readings = (model.plan.streamed ? passes : 1) / model.workers;
  const double reading =
      std::max(model.move({.up = readings * data_bytes_moved(model)}), readings * data_reading_seconds(model));
  const auto vectors = static_cast<double>(width);
  return {stage::iterations, passes * model.flop * 4 * data_entries(model) * vectors,
          reading + passes * data_product_seconds(model, vectors)};
}

}  // namespace eigenstream
