#include "batch/dense/plan.hpp"

#include <fmt/core.h>

#include "batch/dense/batch.hpp"
#include "batch/dense/kernels.hpp"
#include "ooc/algebra/accuracy.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream::batch {
namespace {

std::string name_input(const Input& input, const char* role) {
  return input.file != nullptr ? input.file->info().name : role;
}

bool has_overlap(Problem problem, const Input& b) { return problem == Problem::eig && b.view.shape != StackShape{}; }

void check_operands(Problem problem, const Input& a, const Input& b) {
  const auto [count, rows, cols] = a.view.shape;
  const std::string name = name_input(a, "the stack");
  if (count < 0) throw usage_error(name + " has a negative number of items");
  check_shape("an item of " + name, {rows, cols});
  if (problem != Problem::svd && rows != cols) {
    throw usage_error(fmt::format("the items of {} are {} x {}, and must be square", name, rows, cols),
                      "a stack's axes are (count, rows, columns)");
  }
  if (has_overlap(problem, b) && b.view.shape != a.view.shape) {
    throw usage_error(
        fmt::format("{} has {} items of {} x {}, but {} has {} of {} x {}", name, count, rows, cols,
                    name_input(b, "the overlap"), b.view.shape.count, b.view.shape.rows, b.view.shape.cols),
        "give an overlap matrix for each item");
  }
  if (problem != Problem::solve) return;
  const std::string sides = name_input(b, "the right-hand sides");
  if (b.view.shape.count != count || b.view.shape.rows != rows) {
    throw usage_error(fmt::format("{} has {} items of {} rows, but {} has {} of {}", name, count, rows, sides,
                                  b.view.shape.count, b.view.shape.rows),
                      "give right-hand sides of shape (count, n) or (count, n, k)");
  }
  check_shape("an item of " + sides, {rows, b.view.shape.cols});
}

ScalarType working_type(Problem problem, const Input& a, const Input& b, const Options& options) {
  const ScalarType other = problem == Problem::solve || has_overlap(problem, b) ? b.view.type : a.view.type;
  const bool complex = is_complex_type(a.view.type) || is_complex_type(other);
  const bool single = is_single(a.view.type) && is_single(other) && !options.mixed;
  const ScalarType type = options.type.value_or(make_scalar_type(complex, single));
  if (complex && !is_complex_type(type)) throw usage_error("complex items need a complex working type");
  if (options.mixed && (problem == Problem::svd || problem == Problem::eig || is_single(type))) {
    throw usage_error("mixed precision is for solves and inverses with results in double precision");
  }
  if (options.mixed && options.method == Method::vendor) {
    throw usage_error("the vendor method has no mixed precision", "leave out one of the two");
  }
  return type;
}

/// This and the next are rough, for one item on one worker.
double item_flops(const core::Recipe& recipe) {
  const auto m = static_cast<double>(recipe.rows);
  const auto n = static_cast<double>(recipe.cols);
  double flops = n * n * (2 * n / 3 + 2 * static_cast<double>(recipe.sides));
  const double passes = recipe.staged ? 4 : recipe.method == Method::vendor ? 10 : 32;
  if (!recipe.solves()) flops = passes * n * n * (m + (recipe.vectors ? n : 0));
  if (recipe.overlap) flops += 12 * n * n * n;
  return flops * (is_complex_type(recipe.type) ? 4 : 1);
}

double item_seconds(const core::Recipe& recipe, const Resources& resources) {
  constexpr double flops_to_move_an_entry = 50;
  const double rate = resources.kind == DeviceKind::cuda ? 2e12 : 8e9 * resources.threads;
  const auto entries = static_cast<double>(recipe.rows * (recipe.cols + recipe.sides));
  return (item_flops(recipe) + flops_to_move_an_entry * entries) / rate;
}

}  // namespace

Work describe_work(Problem problem, const Input& a, const Input& b, const Options& options, DeviceKind kind) {
  check_operands(problem, a, b);
  const ScalarType type = working_type(problem, a, b, options);
  const auto [count, rows, cols] = a.view.shape;
  const Index k = std::min(rows, cols);
  const double root_n = std::sqrt(static_cast<double>(std::max(rows, cols)));
  core::Recipe recipe{.problem = problem,
                      .type = type,
                      .rows = std::max(rows, cols),
                      .cols = k,
                      .transposed = rows < cols,
                      .mixed = options.mixed,
                      .triangle = problem == Problem::eig ? options.triangle : Part::whole,
                      .verify = options.verify,
                      // What forming an item by products of length n leaves, in the coarser of the two precisions.
                      .asymmetry = (16 + 2 * root_n) * std::max(epsilon_of(type), epsilon_of(a.view.type)),
                      .bound = accuracy_bound(std::max(rows, cols), type)};
  recipe.overlap = has_overlap(problem, b);
  if (recipe.overlap) {
    recipe.asymmetry = std::max(recipe.asymmetry, (16 + 2 * root_n) * epsilon_of(b.view.type));
    recipe.bound = accuracy_bound(k, type, HUGE_VAL);
  }
  recipe.completes = options.full_matrices && options.vectors && rows != cols;
  if (recipe.solves()) recipe.sides = problem == Problem::solve ? b.view.shape.cols : k;
  recipe.vectors = options.vectors || recipe.solves();
  recipe.method = options.method == Method::automatic ? usual_method(recipe, kind) : options.method;
  recipe.staged = uses_stages(recipe);
  recipe.tridiagonal = uses_tridiagonal(recipe, kind);

  const auto shape_if = [&, items = count](bool present, Index r, Index c) {
    return present ? StackShape{items, r, c} : StackShape{};
  };
  return {recipe,
          {{.name = "the stack", .shape = a.view.shape, .type = type, .input = a},
           {.name = "B",
            .shape = shape_if(problem == Problem::solve || recipe.overlap, rows, b.view.shape.cols),
            .type = type,
            .input = b},
           {recipe.solves() ? "the output X" : "the output of vectors",
            shape_if(recipe.vectors, rows,
                     recipe.solves()    ? recipe.sides
                     : recipe.completes ? rows
                                        : k),
            type, true},
           {"the output of values", shape_if(!recipe.solves(), k, 1), real_type_of(type), true},
           {"the output Vh", shape_if(recipe.vectors && problem == Problem::svd, recipe.completes ? cols : k, cols),
            type, true}}};
}

Pace choose_pace(const Work& work, const Resources& resources, Index room, Index count) {
  const auto chunk_bytes = [&](Index items) {
    return tile_bytes(work.ports, items) + round_up(record_bytes(items), arena_alignment);
  };
  Demand demand = workspace_demand(work.recipe, resources, 1);
  const Index least = round_up(demand.least, arena_alignment) + chunk_bytes(1);
  if (least > room) {
    const Index arena = least + arena_bytes(resources) - room;
    const Index budget = arena * library_divisor / (library_divisor - 1) + arena_alignment;
    throw usage_error(
        fmt::format("one item takes {} on the device, which has {}", format_bytes(least), format_bytes(room)),
        "raise --device-memory to " + format_size_option(budget));
  }
  Index moved = 1;
  for (const Port& port : work.ports) moved += port.moved_bytes();

  // A chunk is short enough for prompt progress, and small enough for one staging slot and for a CPU's cache; but
  // above all it has work for the whole device.
  constexpr double longest_seconds = 0.1;
  const bool gpu = resources.kind == DeviceKind::cuda;
  const Index slot = staging_slot_bytes(resources) - arena_alignment;
  // The stages launch some kernels for each column, and it takes about this many entries to outlast those launches.
  constexpr Index staged_entries = Index{1} << 27;
  const Index entries = work.recipe.rows * work.recipe.cols;
  const Index gpu_items = work.recipe.staged ? std::clamp<Index>(staged_entries / entries, 1, 1024) : 1024;
  const Index busy = gpu ? gpu_items : Index{resources.threads} * 2 * simd_lanes(work.recipe);
  const Index brief = static_cast<Index>(longest_seconds / item_seconds(work.recipe, resources));
  const Index small = std::min(slot, gpu ? slot : resources.threads * 2 * mebibyte) / moved;
  const bool by_item = work.recipe.method == Method::vendor && work.recipe.rows > 256;
  Pace pace{std::min({std::max(std::min(brief, small), gpu && by_item ? 1 : busy), slot, std::max<Index>(count, 1)})};

  demand = workspace_demand(work.recipe, resources, pace.items);
  pace.kernel_bytes = std::clamp(round_down((room - least) / 2, arena_alignment) + demand.least, demand.least,
                                 std::max(demand.wanted, demand.least));
  for (;; pace.items = pace.items * 3 / 4) {
    const Index kernel = round_up(pace.kernel_bytes, arena_alignment);
    pace.chunks = std::clamp<Index>(ceil_div(count, pace.items), 1, tiles_in_flight);
    if (pace.items == 1) pace.chunks = std::clamp<Index>((room - kernel) / chunk_bytes(1), 1, pace.chunks);
    pace.device_bytes = kernel + pace.chunks * chunk_bytes(pace.items);
    if (pace.device_bytes <= room || pace.items == 1) return pace;
  }
}

Estimate estimate(Problem problem, const Input& a, const Input& b, const Options& options, const Resources& worker,
                  int workers) {
  const Work work = describe_work(problem, a, b, options, worker.kind);
  const Index count = a.view.shape.count;
  const Index share = share_of(count, 0, workers).size();
  const Pace pace = choose_pace(work, worker, arena_bytes(worker), share);
  Usage usage{.device_peak = pace.device_bytes + worker.device_bytes - arena_bytes(worker),
              .host_peak = tiles_in_flight * staging_slot_bytes(worker),
              .from_device = count};
  for (const Port& port : work.ports)
    (port.written ? usage.from_device : usage.to_device) += count * port.moved_bytes();
  return {.type = work.recipe.type,
          .method = work.recipe.method,
          .chunk = pace.items,
          .usage = usage,
          .flops = item_flops(work.recipe) * static_cast<double>(count),
          .seconds = item_seconds(work.recipe, worker) * static_cast<double>(share)};
}

}  // namespace eigenstream::batch
