// The memory and the time of the vendor method.
#include "ooc/algebra/dense.hpp"
#include "ooc/device/staging.hpp"
#include "solver/form/cost.hpp"
#include "solver/load/load.hpp"
#include "solver/methods/vendor.hpp"
#include "solver/overlap/cost.hpp"
#include "solver/state/stages.hpp"
#include "solver/vectors/slab_writer.hpp"

namespace eigenstream {

Index vendor_work(const ProblemSize& problem, DeviceKind kind, Index rows, Index cols, bool vectors) {
  return problem.singular() ? dense_svd_bytes(kind, rows, cols, problem.type, vectors)
                            : dense_eig_bytes(kind, cols, problem.type, vectors);
}

Index vendor_footprint(const ProblemSize& problem, DeviceKind kind, const Blocking& blocking) {
  return measure<VendorBuffers>(problem) +
         std::max({vendor_work(problem, kind, problem.rows(), problem.n, problem.vectors > 0),
                   load_bytes(problem, blocking.tile) + largest_strip(problem, blocking.tile),
                   overlap_footprint(problem, blocking).with_tiles(1),
                   measure<WriterBuffers>(problem, blocking) + overlap_footprint(problem, blocking).tile});
}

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
  const double bound =
      n * model.either(1.1e-5, 2e-6) + uncached + n * n * n / 6 * model.entry / model.either(2.1e12, rates.memory);
  return {stage::vendor, reduction + qr + back, slowdown * bound + (reduction / 2 + 2 * qr + back) / rates.gemm};
}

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
  plan.stages.push_back(problem.formation ? forming_stage(model) : StageEstimate{stage::load, 0, loading});
  if (problem.formation) {
    const Index forming = strip_bytes(problem, blocking.tile) + most_forming_bytes(problem, machine.worker.kind);
    plan.usage.device_peak = std::min(plan.usage.device_peak + forming, arena_bytes(machine.worker));
  }
  add_overlap_stage(stage::reduce_overlap, model.flop * n * n * n, 0);
  plan.stages.push_back(vendor_stage(model, model.rows, n, problem.vectors > 0));
  if (problem.vectors > 0) {
    add_overlap_stage(stage::back_overlap, model.flop * n * n * static_cast<double>(problem.vectors), 0);
    const double rate = machine.writes_files ? rates.file_write : rates.link;
    plan.stages.push_back({stage::check_and_write, 0, static_cast<double>(plan.usage.from_device) / rate});
  }
  return plan;
}

}  // namespace eigenstream
