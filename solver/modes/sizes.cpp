#include "solver/modes/sizes.hpp"

#include "ooc/device/staging.hpp"
#include "solver/modes/block_kernels.hpp"
#include "solver/modes/sparse_operator.hpp"
#include "solver/state/cost_model.hpp"
#include "solver/state/stages.hpp"
#include "solver/vectors/signs.hpp"

namespace eigenstream {
namespace {

constexpr Index widest_sparse_block = 64;

/// What an estimate assumes, for each block of wanted vectors.
constexpr double expected_filtered_steps = 25;
constexpr double expected_solves = 12;

/// Of the steps' launches and of the host's waits.
constexpr double step_latency = 1e-3;

Index columns_of_pass(Route route) { return route == Route::products ? sparse::group_width : 2 * sparse::group_width; }

Index krylov_bytes(const ProblemSize& problem, const KrylovSizes& sizes, Index rows, DeviceKind kind) {
  return measure<KrylovBuffers>(problem, BySide<Index>{rows, 0}, sizes) +
         std::max(projection_bytes(problem, kind, sizes.basis),
                  measure<Phases>(sizes.tracked, problem.type, Phases::stripes_for(kind, rows)));
}

}  // namespace

ProblemSize problem_on(Route route, ProblemSize problem) {
  if (route == Route::factor) problem.type = make_scalar_type(is_complex_type(problem.type), false);
  return problem;
}

Index widest_block(Route route, Index count) {
  return std::min(widest_sparse_block, round_up(ceil_div(count, 4), columns_of_pass(route)));
}

// A pass over the strips serves one group, and a filter does most of the work, so the products' block is narrow and
// their basis short. A solve reads the factor once for any block, and there the basis does the work.
std::optional<KrylovSizes> sparse_sizes(Route route, const ProblemSize& problem, Index count, Index rows,
                                        DeviceKind kind, Index bytes) {
  const Index n = problem.n;
  for (const Index width : {widest_block(route, count), Index{sparse::group_width}}) {
    KrylovSizes sizes{.width = std::min(n, width),
                      .tracked = std::min(n, count + width),
                      .probes = std::min(columns_of_pass(route), width)};
    for (Index blocks = (route == Route::products ? 4 : 6) + count / width; blocks >= 2; --blocks) {
      sizes.basis = std::min(n, sizes.tracked + blocks * width);
      if (krylov_bytes(problem_on(route, problem), sizes, rows, kind) <= bytes) return sizes;
    }
  }
  return std::nullopt;
}

double product_step_seconds(const Machine& machine, const ProblemSize& problem, Index entries, Index width) {
  constexpr Index basis_columns_read = 250;
  const Index entry = size_of(problem.type);
  const auto pass = [&](Index size) { return entries * (size + 4) + 4 * problem.n * sparse::group_width * size; };
  const Index passes = pass(entry) + filter_degree * pass(size_of(rough_type_of(problem.type)));
  const Index bytes = ceil_div(width, sparse::group_width) * (passes + basis_columns_read * problem.n * entry);
  return step_latency + static_cast<double>(bytes) / problem.workers / Rates(machine).memory;
}

double ordering_seconds(Index entries) { return 2e-7 * static_cast<double>(entries); }

double factor_seconds(const Machine& machine, double flops) {
  const Machine host{.worker = {.kind = DeviceKind::cpu, .threads = machine.worker.threads}};
  return 3 * flops / Rates(host).gemm;
}

std::optional<SolverPlan> fit_sparse(const ProblemSize& problem, const Machine& machine, Index count, Index entries) {
  const DeviceKind kind = machine.worker.kind;
  const Index arena = arena_bytes(machine.worker);
  const Route route = problem.generalized ? Route::factor : Route::products;
  // Shares have equal entries, and so may have more rows than their part. Neither that nor the halos are known yet.
  const bool uneven = route == Route::products && problem.workers > 1;
  const Index share = ceil_div(problem.n, problem.workers);
  const Index rows = uneven ? std::min(problem.n, 3 * share / 2) : share;
  const Index halo = uneven ? problem.n - share : 0;
  const Index groups = route == Route::products ? measure<InterleavedBuffers>(rows, std::min(halo, rows),
                                                                              std::min(halo, rows), problem.type) +
                                                      least_strip_bytes
                                                : 0;
  const auto sizes = sparse_sizes(route, problem, count, rows, kind, arena - groups);
  if (!sizes) return std::nullopt;

  CostModel model(problem, {.width = sizes->width, .basis = sizes->basis}, machine, Method::sparse);
  const ProblemSize working = problem_on(route, problem);
  const Index workspace = krylov_bytes(working, *sizes, rows, kind) + groups;
  const auto listed = static_cast<double>(entries);
  const double blocks = static_cast<double>(sizes->tracked) / static_cast<double>(sizes->width);
  const double reading = listed / model.rates.parsed;
  if (route == Route::products) {
    const double exact = listed * (model.entry + 4) / model.workers;
    const double rough = is_single(problem.type) ? exact : listed * (model.entry / 2 + 4) / model.workers;
    const double strips = is_single(problem.type) ? exact : exact + rough;
    const double streamed = model.hold({workspace, least_strip_bytes}, strips);
    const double steps = expected_filtered_steps * blocks / 2;
    const double passes = steps * filter_degree * static_cast<double>(ceil_div(sizes->width, sparse::group_width));
    model.plan.streamed = streamed > 0;
    model.add(stage::load, 0, reading + model.move({.up = exact}));
    model.add(stage::iterations, passes * model.flop * 2 * listed * sparse::group_width,
              std::max(steps * product_step_seconds(machine, problem, entries, sizes->width),
                       model.move({.up = passes * std::min(streamed, rough)})));
    // Room for padding, for the largest halo, and for a turn to the factor.
    const auto solving = sparse_sizes(Route::factor, problem, count, share, kind, arena);
    const Index ample =
        std::max(workspace + measure<InterleavedBuffers>(0, halo, halo, problem.type) + std::llround(2 * strips) +
                     tiles_in_flight * staging_slot_bytes(machine.worker),
                 solving ? krylov_bytes(problem_on(Route::factor, problem), *solving, share, kind) : 0LL);
    model.plan.usage.device_peak = std::min(arena, ample);
  } else {
    // The fill of a solid's mesh, until the ordering gives the true one.
    const double fill = std::min(listed * std::cbrt(model.n) / 8, model.n * model.n / 2);
    const double flops = model.flop * std::min(3 * fill * fill / model.n, std::pow(model.n, 3) / 3);
    const double bytes = (fill + 3 * listed) * static_cast<double>(size_of(working.type));
    const Rates host(Machine{.worker = {.kind = DeviceKind::cpu, .threads = 1}});
    model.hold({workspace, 0}, 0);
    model.add(stage::load, 0, reading);
    model.add(stage::factor, flops, ordering_seconds(entries) + factor_seconds(machine, flops));
    model.add(stage::iterations, 0, expected_solves * blocks * (step_latency + 4 * bytes / host.memory));
    model.plan.usage.host_peak = std::llround(std::min(bytes, model.host));
  }
  const double written = model.n * static_cast<double>(problem.vectors) * model.entry / model.workers;
  model.add(stage::check_and_write, 0, std::max(model.move({.down = written}), model.writing_seconds(written)));
  model.plan.checkpoint_bytes = 2 * problem.n * sizes->tracked * size_of(problem_on(Route::factor, problem).type);
  return model.finish();
}

}  // namespace eigenstream
