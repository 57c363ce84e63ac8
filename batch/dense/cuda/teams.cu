// Launches the batch kernels on a GPU: in shared memory where an item's matrices fit, otherwise in the workspace.
#include "batch/dense/core/steps.hpp"
#include "batch/dense/cuda/block_team.cuh"
#include "batch/dense/cuda/cusolver.hpp"
#include "batch/dense/cuda/fast_lu.hpp"
#include "batch/dense/kernels.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream::batch {
namespace {

using core::Chunk;
using core::Formation;
using core::Phase;
using cuda::check;
using cuda::CudaQueue;

extern __shared__ __align__(16) std::byte shared_memory[];

/// Registers are limited so that a multiprocessor holds the 20 warps that the formations aim at.
template <class Use, Scalar T>
__global__ void __launch_bounds__(20 * 32, 1) in_shared_memory(const Chunk<T> chunk, Formation formation) {
  run_block<Use>(BlockTeam<int>(formation, shared_memory), chunk);
}

/// An SVD with V in shared memory, and A in `bytes` of the workspace for each block.
template <Scalar T>
__global__ void __launch_bounds__(largest_team, 1)
    with_annex(const Chunk<T> chunk, Formation formation, std::byte* workspace, Index bytes) {
  const core::Annexed<BlockTeam<int>> team{{formation, shared_memory}, workspace + blockIdx.x * bytes};
  run_block<core::Use<core::Svd>>(team, chunk);
}

/// Each block has `bytes` of the workspace, or without one its shared memory. This form serves whatever is not worth
/// the time to compile twice.
template <class Use, Scalar T>
__global__ void __launch_bounds__(largest_team)
    in_any_memory(const Chunk<T> chunk, Formation formation, std::byte* workspace, Index bytes, Phase phase,
                  const int* info) {
  std::byte* memory = workspace == nullptr ? shared_memory : workspace + blockIdx.x * bytes;
  run_block<Use>(BlockTeam<Index>(formation, memory), chunk, phase, info);
}

template <Scalar T>
class Launcher {
 public:
  Launcher(CudaQueue& queue, std::span<std::byte> workspace) : queue_(queue), workspace_(workspace) {}

  /// Says whether the items have had their probe check.
  template <class Use>
  bool solve(Use use, const Chunk<T>& chunk) const {
    if constexpr (std::same_as<Use, core::Use<core::PlainLu>>) {
      if (chunk.method == Method::direct && launch_fast_lu(queue_, chunk)) return !chunk.mixed;
    }
    Chunk<T> own = chunk;
    if (const Index together = chunk.method == Method::vendor ? items_for_library(chunk) : 0; together > 0) {
      for (const Range items : split({0, chunk.count}, together)) solve_by_library(use, chunk.items(items));
      if (chunk.problem != Problem::eig) return false;
      // XsyevBatched of CUDA 13.0 gives wrong vectors for items as plain as a matrix of ones, and reports success.
      if (own.verify == Verify::none) own.verify = Verify::probe;
      run(core::Use<core::Check>{}, own, Step::check);
      own.redo = true;
    }
    own.method = Method::direct;
    run(use, own, Step::solve);
    return false;
  }

  template <class Use>
  void run(Use /*use*/, const Chunk<T>& chunk, Step step) const {
    const Formation formation = gpu_formation(chunk, step);
    const int threads = formation.block_threads();
    const Index slots = threads / (formation.groups * formation.width);
    const Index bytes = working_bytes(chunk, step, formation) * slots;
    const Index needed = ceil_div(chunk.count, slots);
    if constexpr (!is_complex<T> && std::same_as<Use, core::Use<core::Svd>>) {
      // A second item on a multiprocessor hides the serial part of the first's QL iteration.
      const bool alone = bytes > std::max(queue_.card().shared_bytes / 2, usual_shared_bytes);
      if (chunk.tridiagonal && alone && run_with_annex(chunk, formation)) return;
    }
    if (bytes > queue_.card().shared_bytes) {
      in_any_memory<Use, T><<<narrow<unsigned>(workspace_slices(bytes, needed)), threads, 0, queue_.stream()>>>(
          chunk, formation, workspace_.data(), bytes, Phase::whole, nullptr);
    } else if constexpr (is_complex<T> || std::same_as<Use, core::Use<core::MixedLu>> ||
                         std::same_as<Use, core::Use<core::Check>>) {
      const unsigned blocks = resident_grid(in_any_memory<Use, T>, threads, bytes, needed);
      in_any_memory<Use, T>
          <<<blocks, threads, bytes, queue_.stream()>>>(chunk, formation, nullptr, 0, Phase::whole, nullptr);
    } else {
      const unsigned blocks = resident_grid(in_shared_memory<Use, T>, threads, bytes, needed);
      in_shared_memory<Use, T><<<blocks, threads, bytes, queue_.stream()>>>(chunk, formation);
    }
    check(cudaGetLastError(), "launch a batch kernel");
  }

 private:
  /// Says whether the rest of an item fits shared memory, and its own matrix 32-bit offsets.
  bool run_with_annex(const Chunk<T>& chunk, Formation formation) const {
    core::Annexed<core::Team<Index>> layout{{.groups = formation.groups, .width = formation.width}};
    [[maybe_unused]] const core::Svd<decltype(layout), T> kernel(layout, chunk);
    const Index bytes = decltype(layout)::own_rows(chunk.rows) * chunk.cols * Index{sizeof(T)};
    if (layout.used > queue_.card().shared_bytes || !std::in_range<int>(bytes)) return false;
    const int threads = formation.block_threads();
    const unsigned blocks = resident_grid(with_annex<T>, threads, layout.used, workspace_slices(bytes, chunk.count));
    with_annex<T><<<blocks, threads, layout.used, queue_.stream()>>>(chunk, formation, workspace_.data(), bytes);
    check(cudaGetLastError(), "launch a batch kernel");
    return true;
  }

  /// How many of the `needed` blocks can have so many `bytes` of the workspace.
  Index workspace_slices(Index bytes, Index needed) const {
    if (std::ssize(workspace_) < bytes)
      throw usage_error("the device budget has no room for an item's matrices", "raise --device-memory");
    return std::min(needed, std::ssize(workspace_) / bytes);
  }

  /// Blocks stay for the whole launch, since a block of one warp is over too soon to be worth starting.
  template <class Function>
  unsigned resident_grid(Function kernel, int threads, Index bytes, Index needed) const {
    allow_shared_memory(kernel, queue_);
    int resident = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, bytes), "size a launch");
    return narrow<unsigned>(std::min(needed, Index{std::max(resident, 1)} * queue_.card().multiprocessors));
  }

  /// The matrices, and behind them a word for each item.
  static Index loaded_bytes(const Chunk<T>& chunk, Index count) {
    const Index item = working_bytes(chunk, Step::solve, gpu_formation(chunk, Step::solve));
    return round_up(count * (item + Index{sizeof(int)}), arena_alignment);
  }

  /// As many as fit the workspace beside cuSOLVER's own, and its 32-bit offsets; perhaps none.
  Index items_for_library(const Chunk<T>& chunk) const {
    const Index addressable = std::max<Index>(std::numeric_limits<int>::max() / (chunk.rows * chunk.cols), 1);
    Index count = std::min({chunk.count, most_library_items, addressable});
    while (count > 0 && loaded_bytes(chunk, count) + cusolver_bytes(queue_, chunk, count) > std::ssize(workspace_)) {
      count = count * 3 / 4;
    }
    return count;
  }

  template <class Use>
  void solve_by_library(Use /*use*/, const Chunk<T>& chunk) const {
    const Formation formation = gpu_formation(chunk, Step::solve);
    core::Team<Index> layout{.groups = formation.groups,
                             .width = formation.width,
                             .memory = workspace_.data(),
                             .slots = chunk.count,
                             .apart = true};
    const auto operands = typename Use::template Kernel<core::Team<Index>, T>(layout, chunk).operands();
    int* info = reinterpret_cast<int*>(workspace_.data() + layout.used * chunk.count);
    for (const Phase phase : {Phase::load, Phase::finish}) {
      if (phase == Phase::finish) {
        call_cusolver(queue_, chunk, chunk.count, operands, info, workspace_.subspan(loaded_bytes(chunk, chunk.count)));
      }
      in_any_memory<Use, T><<<narrow<unsigned>(chunk.count), formation.block_threads(), 0, queue_.stream()>>>(
          chunk, formation, workspace_.data(), 0, phase, info);
      check(cudaGetLastError(), "launch a batch kernel");
    }
  }

  CudaQueue& queue_;
  std::span<std::byte> workspace_;
};

}  // namespace

template <Scalar T>
void run_on_gpu(Queue& queue, const Chunk<T>& chunk, std::span<std::byte> workspace) {
  const Launcher<T> launcher(CudaQueue::of(queue), workspace);
  check(cudaMemsetAsync(chunk.tally, 0, sizeof(core::Tally), CudaQueue::of(queue).stream()), "clear a tally");
  bool probed = false;
  core::for_each_solver(chunk, [&](auto use, const Chunk<T>& items) { probed = launcher.solve(use, items); });
  if (!probed || chunk.verify == Verify::full) launcher.run(core::Use<core::Check>{}, chunk, Step::check);
}

#define INSTANTIATE(T) template void run_on_gpu(Queue&, const Chunk<T>&, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::batch
