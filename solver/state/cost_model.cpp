#include "solver/state/cost_model.hpp"

#include <utility>

#include "ooc/device/staging.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {

Rates::Rates(const Machine& machine, ScalarType type) {
  const bool cuda = machine.worker.kind == DeviceKind::cuda;
  const double threads = machine.worker.threads;
  const auto either = [](double given, double otherwise) { return given > 0 ? given : otherwise; };
  const double weight = static_cast<double>(size_of(type)) / sizeof(double);
  const double share = 1.0 / machine.workers_per_card;
  gemm = either(machine.gemm_flops, cuda ? 53e12 : 35e9 * threads) * (!cuda && is_single(type) ? 2 : 1) * share;
  half_depth = (cuda ? 80.0 : 25.0) / (is_complex_type(type) ? 2 : 1);
  link = either(machine.link_bytes, cuda ? 30e9 : 5e9) * share;
  disk_read = either(machine.disk_bytes, 1.5e9);
  disk_write = either(machine.disk_bytes, 0.7e9);
  network = either(machine.network_bytes, 3e9);
  pinning = 20e9;
  input = 1e8 * threads;
  panel_column = cuda ? 7e-6 : 1e-5;
  chase_step = cuda ? 4e-6 * std::max(1.0, weight) : 8e-6 * weight * (is_complex_type(type) ? 2 : 1);
  chase_blocks = cuda ? 110 : threads;
  secular = cuda ? 3e10 : 5e7 * threads;
  tree_row = cuda ? 2.2e-6 : 5e-6;
  launches = cuda ? 3e-4 : 0;
  chains = cuda ? 0.57 : 0.6;
  narrow_chains = cuda ? 0.1 : 0.55;
  one_stage = cuda ? 2.1e12 : 8e9 * std::sqrt(threads);
  vendor_column = cuda ? 1.1e-5 : 2e-6;
}

CostModel::CostModel(const ProblemSize& size, const Blocking& blocking, const Machine& given, Method method)
    : problem(size),
      machine(given),
      rates(machine, problem.type),
      n(static_cast<double>(problem.n)),
      rows(static_cast<double>(problem.rows())),
      entry(static_cast<double>(size_of(problem.type))),
      workers(problem.workers),
      flop(is_complex_type(problem.type) ? 4 : 1),
      arena(static_cast<double>(arena_bytes(machine.worker))),
      host(static_cast<double>(machine.worker.host_bytes - staging_bytes(machine.worker))),
      plan{.method = method, .blocking = blocking, .vector_count = problem.vectors} {}

void CostModel::add(const char* name, double flops, double seconds) {
  const auto fresh = static_cast<double>(plan.usage.host_peak - std::exchange(pinned_, plan.usage.host_peak));
  plan.stages.push_back({name, flops, seconds + fresh / rates.pinning});
}

double CostModel::move(const Moved& moved) {
  plan.usage.to_device += std::llround(moved.up * workers);
  plan.usage.from_device += std::llround(moved.down * workers);
  plan.usage.disk_read += std::llround(moved.read * workers);
  plan.usage.disk_written += std::llround(moved.written * workers);
  return std::max({std::max(moved.up, moved.down) / rates.link, moved.network / rates.network,
                   moved.read / rates.disk_read + moved.written / rates.disk_write});
}

double CostModel::staying(const StageFootprint& stage, double bytes, double shrinkage) const {
  const double cache = arena - static_cast<double>(stage.workspace);
  return bytes <= cache ? bytes : std::max(0.0, cache - 2.7 * static_cast<double>(stage.tile) * shrinkage);
}

double CostModel::hold(const StageFootprint& stage, double bytes) {
  const double total = static_cast<double>(stage.workspace) + bytes;
  const double away = total > arena ? bytes : 0;
  plan.usage.device_peak = std::max<Index>(plan.usage.device_peak, std::llround(std::min(total, arena)));
  plan.usage.host_peak = std::max<Index>(plan.usage.host_peak, std::llround(std::min(away, host)));
  plan.scratch_bytes = std::max<Index>(plan.scratch_bytes, std::llround(away - host));
  return bytes - staying(stage, bytes);
}

Moved CostModel::sweep(const StageFootprint& stage, double bytes, bool changes) {
  const double streamed = hold(stage, bytes);
  const double stored = changes ? streamed : 0;
  return {streamed, stored, streamed * on_disk(bytes), stored * on_disk(bytes)};
}

double CostModel::strips(double order) const {
  const auto tile = static_cast<double>(std::min(problem.n, plan.blocking.tile));
  return order * (problem.singular() ? rows : (order + tile) / 2) * entry / workers;
}

double CostModel::add_load(const StageFootprint& stage) {
  plan.streamed = hold(stage, static_cast<double>(strip_bytes(problem, plan.blocking.tile))) > 0;
  const double evicted = plan.streamed ? strips(n) - staying(stage, strips(n)) : 0;
  const Moved loaded{.up = strips(n), .down = evicted, .written = evicted * on_disk(strips(n))};
  add(stage::load, 0, std::max(move(loaded), strips(n) / entry / rates.input));
  return evicted;
}

double CostModel::writing_seconds(double bytes) const {
  return machine.writes_files ? bytes * machine.workers_per_card / rates.disk_write : 0;
}

SolverPlan CostModel::finish() const {
  SolverPlan whole = plan;
  whole.usage.host_peak += staging_bytes(machine.worker) / (plan.scratch_bytes > 0 ? 1 : 3);
  whole.usage.device_peak += machine.worker.device_bytes - arena_bytes(machine.worker);
  return whole;
}

}  // namespace eigenstream
