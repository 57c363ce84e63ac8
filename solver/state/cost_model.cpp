#include "solver/state/cost_model.hpp"

#include <utility>

#include "ooc/device/layout.hpp"
#include "ooc/device/staging.hpp"
#include "ooc/tiles/grid.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {

Index largest_strip(const ProblemSize& problem, Index tile) {
  const Index tiles_down = ceil_div(ceil_div(problem.rows(), tile), Grid::of(problem.workers, 0).rows);
  return footprint(std::min(problem.rows(), tiles_down * tile), std::min(problem.n, tile), size_of(problem.type));
}

Index strip_bytes(const ProblemSize& problem, Index tile) {
  const Grid grid = Grid::of(problem.workers, 0);
  const Index tiles = ceil_div(problem.rows(), tile);
  const Index last = tiles - 1;
  const Index missing = last % grid.rows == 0 ? tiles * tile - problem.rows() : 0;
  Index bytes = 0;
  for (Index j = 0; j * tile < problem.n; j += grid.cols) {
    const Index tiles_down = last / grid.rows + 1 - (problem.singular() ? 0 : ceil_div(j, grid.rows));
    if (tiles_down <= 0) continue;
    bytes += footprint(tiles_down * tile - missing, std::min(tile, problem.n - j * tile), size_of(problem.type));
  }
  return bytes;
}

Index largest_block(const ProblemSize& problem, const Blocking& blocking, Index band) {
  const Index longest = problem.keeps(Side::left) ? problem.long_side : problem.n;
  return footprint(std::max(band + 1, problem.vectors > 0 ? longest : 0), std::min(problem.n, blocking.block),
                   size_of(problem.type));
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
  const bool staged = machine.worker.kind == DeviceKind::cuda && machine.worker.transport == Transport::mpi;
  const double up = moved.up + (staged ? moved.network : 0);
  const double down = moved.down + (staged ? moved.network : 0);
  plan.usage.to_device += std::llround(up * workers);
  plan.usage.from_device += std::llround(down * workers);
  plan.usage.network += std::llround(moved.network * workers);
  plan.usage.disk_read += std::llround(moved.read * workers);
  plan.usage.disk_written += std::llround(moved.written * workers);
  return std::max({std::max(up, down) / rates.link, moved.network / rates.network,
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

void CostModel::add_load(const StageFootprint& stage) {
  plan.streamed = hold(stage, static_cast<double>(strip_bytes(problem, plan.blocking.tile))) > 0;
  const double evicted = plan.streamed ? strips(n) - staying(stage, strips(n)) : 0;
  const Moved loaded{.up = strips(n), .down = evicted, .written = evicted * on_disk(strips(n))};
  add(stage::load, 0, std::max(move(loaded), strips(n) / entry / rates.input));
}

Moved CostModel::keep(const StageFootprint& stage, double bytes, double beside) {
  kept_ += bytes;
  const double away = std::min(kept_, hold(stage, kept_ + beside));
  Moved moved{.down = std::max(0.0, away - spilled_)};
  spilled_ += moved.down;
  moved.written = std::clamp(spilled_ + (away > 0 ? beside : 0) - host - kept_on_disk_, 0.0, moved.down);
  kept_on_disk_ += moved.written;
  return moved;
}

Moved CostModel::stream_kept(const StageFootprint& stage, double bytes, double rounds) {
  const double streamed = rounds * bytes * hold(stage, kept_) / kept_;
  const double received = rounds * bytes * (workers - 1);
  return {.up = streamed, .read = streamed * kept_on_disk_ / kept_, .network = received};
}

double CostModel::reflector_bytes(bool dense) const {
  double entries = 0;
  for (const Side side : problem.sides()) {
    entries += n * (n + static_cast<double>(plan.blocking.block)) / 2;
    if (dense) entries += static_cast<double>(problem.length(side) - problem.n) * n;
  }
  return entries * entry / workers;
}

double CostModel::writing_seconds(double bytes) const {
  return machine.writes_files ? bytes * workers / rates.file_write : 0;
}

SolverPlan CostModel::finish() const {
  SolverPlan whole = plan;
  whole.usage.host_peak += staging_bytes(machine.worker) / (plan.scratch_bytes > 0 ? 1 : 3);
  whole.usage.device_peak += machine.worker.device_bytes - arena_bytes(machine.worker);
  return whole;
}

}  // namespace eigenstream
