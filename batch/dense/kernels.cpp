#include "batch/dense/kernels.hpp"

#include <bit>

#include "batch/dense/core/steps.hpp"
#include "batch/dense/staged/around.hpp"
#include "batch/dense/staged/rounds.hpp"
#include "batch/dense/staged/staged.hpp"
#include "ooc/core/units.hpp"
#include "ooc/device/launch.hpp"

namespace eigenstream::batch {
namespace {

/// The CPU's crossovers to LAPACK, as batch_bench measures them in float64 with AVX-512.
constexpr Index largest_cpu_svd = 40;
constexpr Index largest_cpu_eig = 32;
constexpr Index largest_cpu_lu = 48;
/// A taller item's SIMD vectors would leave the second-level cache, and LAPACK starts with a QR factorization.
constexpr Index most_cpu_entries = 8192;

/// A GPU's limits, from `batch_bench cuda crossovers` on an H100. cuSOLVER factors one item at a time, so the own LU
/// still leads at the largest order measured, but only with enough items to occupy the card. Past its limit for
/// eigenpairs, it has two stages where the batch's reduction has one.
constexpr Index largest_gpu_eig = 4096;
constexpr Index largest_gpu_lu = 512;

/// Of an item that one team decomposes.
constexpr Index largest_team_order = 128;

constexpr Index largest_jacobi_eig = 16;
constexpr Index largest_plain_svd = 32;

/// Two blocks for each multiprocessor of a large card.
constexpr Index resident_blocks = 264;
constexpr int warp = 32;

int power_within(Index count, int limit) {
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp<Index>(count, 1, limit))));
}

/// A team is a power of two of a warp's threads, or whole warps.
core::Formation fill_warps(Index groups, int width) {
  const Index threads = std::min<Index>(groups * width, largest_team);
  return {static_cast<int>(threads < warp ? power_within(threads, warp) : round_up(threads, warp)) / width, width};
}

}  // namespace

Method usual_method(const core::Recipe& recipe, DeviceKind kind) {
  const bool gpu = kind == DeviceKind::cuda;
  Index largest = gpu ? largest_gpu_lu : largest_cpu_lu;
  if (recipe.problem == Problem::svd) largest = gpu ? recipe.cols : largest_cpu_svd;
  if (recipe.problem == Problem::eig) largest = gpu ? largest_gpu_eig : largest_cpu_eig;
  const bool small = recipe.cols <= largest && (gpu || recipe.rows * recipe.cols <= most_cpu_entries);
  return small || recipe.mixed ? Method::direct : Method::vendor;
}

bool uses_stages(const core::Recipe& recipe) {
  return !recipe.solves() && recipe.method == Method::direct && recipe.cols > largest_team_order;
}

bool uses_tridiagonal(const core::Recipe& recipe, DeviceKind kind) {
  const bool one_at_a_time = kind == DeviceKind::cuda || recipe.method == Method::portable;
  if (recipe.solves() || !one_at_a_time) return false;
  if (recipe.problem == Problem::eig) return recipe.cols > largest_jacobi_eig;
  return recipe.cols > largest_plain_svd && recipe.method != Method::vendor;
}

core::Formation gpu_formation(const core::Recipe& recipe, Step step) {
  const Index entries = recipe.rows * recipe.cols;
  const Index most_entries = std::max(entries, recipe.rows * recipe.sides);
  if (step == Step::check) {
    // Four neighbours read a sector of a row.
    if (most_entries <= 16) return {};
    const int width = recipe.cols < 4 ? 1 : power_within(recipe.cols / 8 + 3, warp);
    return fill_warps(ceil_div(most_entries, Index{16} * width), width);
  }
  if (recipe.method == Method::vendor) return fill_warps(recipe.cols, warp);
  // With this much shared memory for each thread, a multiprocessor holds 20 warps or more.
  constexpr Index bytes_per_thread = 352;
  const Index size = size_of(recipe.type);
  if (recipe.solves()) {
    const int threads = power_within(ceil_div(most_entries * size, bytes_per_thread), largest_team);
    const int width =
        std::min(1 << (std::bit_width(static_cast<unsigned>(threads)) / 2), power_within(recipe.rows, warp));
    return fill_warps(threads / width, width);
  }
  const Index square_bytes = recipe.cols * recipe.cols * size;
  if (recipe.tridiagonal) {
    // A group has two columns. Narrow groups leave registers for several items, whose serial parts hide each other. An
    // SVD's widen when shared memory holds just one V, and with its rows.
    int width = recipe.cols > 32 ? 4 : 2;
    if (recipe.problem == Problem::svd) {
      const Index for_memory = std::max(ceil_div(square_bytes, 23 * kibibyte), ceil_div(recipe.rows * size, 256));
      width = std::max(width, power_within(for_memory, warp));
    }
    return fill_warps(std::max<Index>(ceil_div(recipe.cols, 2), warp / width), width);
  }
  const Index pairs = std::max<Index>(recipe.cols / 2, 1);
  const Index bytes = entries * size + (recipe.vectors ? square_bytes : 0);
  return fill_warps(pairs, power_within(ceil_div(bytes, pairs * bytes_per_thread), warp));
}

Index working_bytes(const core::Recipe& recipe, Step step, core::Formation formation) {
  Index bytes = 0;
  dispatch(recipe.type, [&]<Scalar T>() {
    const auto measure = [&]<class Use>(Use, const core::Chunk<T>& chunk) {
      core::Team<Index> team{.groups = formation.groups, .width = formation.width};
      team.apart = recipe.method == Method::vendor;
      [[maybe_unused]] const typename Use::template Kernel<core::Team<Index>, T> kernel(team, chunk);
      bytes = std::max(bytes, team.used);
    };
    if (step == Step::check) return measure(core::Use<core::Check>{}, {recipe});
    core::for_each_solver<T>({recipe}, measure);
  });
  return bytes;
}

namespace {

Demand plain_demand(const core::Recipe& recipe, const Resources& resources, Index count) {
  if (recipe.staged) return {staged::workspace_bytes(recipe, 1), staged::workspace_bytes(recipe, count)};
  const bool vendor = recipe.method == Method::vendor;
  if (resources.kind == DeviceKind::cpu) {
    const Index solving = working_bytes(recipe, Step::solve) + (vendor ? lapack_bytes(recipe) : 0);
    const Index one = round_up(std::max(solving, working_bytes(recipe, Step::check)), arena_alignment);
    const Index lanes = simd_lanes(recipe);
    return {one * lanes, one * lanes * std::clamp<Index>(ceil_div(count, lanes), 1, resources.threads)};
  }
  Index one = 0;
  for (const Step step : {Step::solve, Step::check}) {
    const core::Formation formation = gpu_formation(recipe, step);
    const Index slots = formation.block_threads() / (formation.groups * formation.width);
    one = std::max(one, working_bytes(recipe, step, formation) * slots);
  }
  if (!vendor) {
    if (one <= usual_shared_bytes) return {};
    return {one, one * std::clamp<Index>(count, 1, resident_blocks)};
  }
  // cuSOLVER says what it needs only when there is a card to ask. This is an allowance, which it must fit.
  const Index matrix = recipe.rows * recipe.cols * size_of(recipe.type);
  const Index library = (recipe.solves() ? 1 : 4) * matrix + mebibyte;
  const Index together =
      std::clamp<Index>(count, 1, recipe.problem == Problem::eig ? most_library_items : resident_blocks);
  return {one + library, one * together + library * (recipe.problem == Problem::eig ? together : 1) + 32 * mebibyte};
}

template <Scalar T>
void run_plain(Queue& queue, const core::Chunk<T>& chunk, std::span<std::byte> workspace) {
  if (chunk.staged) return staged::run(queue, chunk, workspace);
  if (run_if_cuda(queue, [&](auto& cuda_queue) { run_on_gpu(cuda_queue, chunk, workspace); })) return;
  queue.run_on_host([chunk, workspace] { run_on_cpu(chunk, workspace); });
}

}  // namespace

Demand workspace_demand(const core::Recipe& recipe, const Resources& resources, Index count) {
  count = std::max<Index>(count, 1);
  if (recipe.overlap) {
    const Demand standard = plain_demand(staged::standard_recipe(recipe), resources, count);
    return {standard.least + staged::pencil_bytes(recipe, 1), standard.wanted + staged::pencil_bytes(recipe, count)};
  }
  const Demand plain = plain_demand(recipe, resources, count);
  if (!recipe.completes) return plain;
  return {std::max(plain.least, staged::completion_bytes(recipe, 1)),
          std::max(plain.wanted, staged::completion_bytes(recipe, count))};
}

template <Scalar T>
void run_kernels(Queue& queue, const core::Chunk<T>& chunk, const Resources& resources,
                 std::span<std::byte> workspace) {
  if (!chunk.overlap) {
    run_plain(queue, chunk, workspace);
    if (chunk.completes) staged::complete_bases(queue, chunk, workspace);
    return;
  }
  const auto bytes = [&](Index count) {
    const Demand demand = workspace_demand(chunk, resources, count);
    return count == 1 ? demand.least : demand.wanted;
  };
  for (const Range items : staged::split_into_rounds(chunk.count, std::ssize(workspace), bytes)) {
    staged::solve_pencils(queue, chunk.items(items), workspace, run_plain<T>, items.begin == 0);
  }
}

#define INSTANTIATE(T) template void run_kernels(Queue&, const core::Chunk<T>&, const Resources&, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::batch
