// The estimates of the vendor's and the iterative method.
#include "solver/plan/estimate.hpp"

#include "ooc/device/staging.hpp"
#include "solver/state/cost_model.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

/// Of the vendor's routine on a rows × n matrix, whose reduction reads the trailing matrix once for each column.
StageEstimate vendor_stage(const CostModel& model, double rows, double n, bool vectors) {
  const Rates& rates = model.rates;
  const bool singular = model.problem.singular();
  const double reduction = model.flop * (singular ? 8 * n * n * n / 3 : 4 * n * n * n / 3);
  const double qr = singular ? model.flop * (vectors ? 6 : 2) * (rows - n) * n * n : 0;
  const double back = vectors ? (singular ? 2 : 1) * (model.flop * 2 + 4.0 / 3) * n * n * n : 0;
  // Xgesvd, with its QR iteration, takes 4 times as long as Xsyevd for values and 16 times with vectors.
  const bool cuda = model.machine.worker.kind == DeviceKind::cuda;
  const double slowdown = !singular ? 1 : cuda && vectors ? 16 : 4;
  // On an H100, Xsyevd's columns take this much longer once the matrix has left the cache.
  const double uncached = cuda ? 2.5e-5 * std::max(n - 2500, 0.0) : 0;
  const double bound = n * rates.vendor_column + uncached + n * n * n / 6 * model.entry / rates.one_stage;
  return {stage::vendor, reduction + qr + back, slowdown * bound + (reduction / 2 + 2 * qr + back) / rates.gemm};
}

}  // namespace

SolverPlan estimate_vendor(const ProblemSize& problem, const Blocking& blocking, const Machine& machine) {
  const CostModel model(problem, blocking, machine, Method::vendor);
  const Rates& rates = model.rates;
  const double n = model.n;
  Index lengths = 0;
  for (const Side side : problem.sides()) lengths += problem.length(side);

  SolverPlan plan = model.plan;
  plan.usage = {.device_peak = vendor_footprint(problem, machine.worker.kind, blocking),
                .host_peak = staging_bytes(machine.worker) / 3,
                .to_device = strip_bytes(problem, blocking.tile) * problem.workers * (problem.generalized ? 2 : 1),
                .from_device = lengths * problem.vectors * size_of(problem.type)};
  const double loading = model.rows * n / (problem.singular() ? 1 : 2) / rates.input;
  const auto add_overlap_stage = [&](const char* name, double flops, double beside) {
    if (problem.generalized)
      plan.stages.push_back({name, flops, beside + rates.product_seconds(flops, static_cast<double>(blocking.panel))});
  };
  add_overlap_stage(stage::factor_overlap, model.flop * n * n * n / 3, loading);
  plan.stages.push_back({stage::load, 0, loading});
  add_overlap_stage(stage::reduce_overlap, model.flop * n * n * n, 0);
  plan.stages.push_back(vendor_stage(model, model.rows, n, problem.vectors > 0));
  if (problem.vectors > 0) {
    add_overlap_stage(stage::back_overlap, model.flop * n * n * static_cast<double>(problem.vectors), 0);
    const double rate = machine.writes_files ? rates.disk_write : rates.link;
    plan.stages.push_back({stage::check_and_write, 0, static_cast<double>(plan.usage.from_device) / rate});
  }
  return plan;
}

SolverPlan estimate_iterative(const ProblemSize& problem, const Blocking& blocking, const Machine& machine) {
  CostModel model(problem, blocking, machine, Method::iterative);
  const StageFootprint needs = iterative_footprint(problem, blocking, machine.worker.kind);
  const auto width = static_cast<double>(blocking.width);
  const double basis = 0.75 * static_cast<double>(blocking.basis);
  const double sides = problem.singular() ? 2 : 1;
  const double lengths = model.n + static_cast<double>(problem.long_side);
  model.add_load(needs);

  const double passes = sides * expected_iterations;
  const double flops = passes * model.flop * 2 * model.rows * model.n * width;
  const double exchanged = model.workers > 1 ? expected_iterations * 2 * lengths * width * model.entry : 0;
  const Moved one = model.sweep(needs, model.strips(model.n), false);
  const double moving = model.move({.up = passes * one.up + exchanged, .down = exchanged, .read = passes * one.read});
  const double algebra =
      model.rates.product_seconds(model.flop * basis * (10 * lengths * width + 2 * model.n * basis), width) +
      model.rates.panel_seconds(model.flop * 10 * lengths * width * width, 2 * sides * width) +
      lengths * width / model.rates.input + vendor_stage(model, basis, basis, true).seconds;
  model.add(stage::iterations, flops,
            std::max(model.rates.product_seconds(flops / model.workers, 4 * width), moving) +
                exchanged / model.rates.network + expected_iterations * algebra);
  if (problem.vectors > 0) {
    const double bytes = lengths * static_cast<double>(problem.vectors) * model.entry;
    model.add(stage::check_and_write, 0,
              std::max(model.move({.down = bytes / model.workers}), model.writing_seconds(bytes)));
  }
  model.plan.checkpoint_bytes = 2 * problem.n * blocking.width * size_of(problem.type);
  return model.finish();
}

}  // namespace eigenstream
