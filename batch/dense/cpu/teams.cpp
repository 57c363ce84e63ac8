// The CPU's teams: each thread takes a SIMD vector's worth of items at a time, or one large item.
#include <omp.h>

#include "batch/dense/core/steps.hpp"
#include "batch/dense/cpu/lapack.hpp"
#include "batch/dense/cpu/packs.hpp"
#include "batch/dense/kernels.hpp"
#include "ooc/core/vector_width.hpp"

namespace eigenstream::batch {
namespace {

using core::Chunk;
using core::Phase;
using core::Tally;

/// Runs a kernel on the items from `item` on, with `memory` for its own use.
template <Scalar T>
using Routine = Tally (*)(const Chunk<T>& chunk, Index item, std::span<std::byte> memory);

/// Of the widest vectors that both this processor and the build have for the type; 0 if there are none.
int vector_bytes(ScalarType type) {
  const int widest = cpu::widest_vector_bytes();
  if (widest < usual_vector_bytes) return 0;
  return is_complex_type(type) ? usual_vector_bytes : widest;
}

template <class Use, Scalar T>
Tally run_alone(const Chunk<T>& chunk, Index item, std::span<std::byte> memory) {
  core::Team<Index> team{.memory = memory.data(), .apart = chunk.method == Method::vendor};
  team.start(chunk, item);
  if (team.live == 0) return {};
  typename Use::template Kernel<core::Team<Index>, T> kernel(team, chunk);
  if constexpr (requires { kernel.operands(); }) {
    if (chunk.method == Method::vendor) {
      kernel.run(Phase::load);
      kernel.raise(!call_lapack(chunk, kernel.operands(), memory.subspan(team.used)), Status::unconverged);
      kernel.run(Phase::finish);
      return {};
    }
  }
  kernel.run(Phase::whole);
  return team.tally;
}

template <class Use, Scalar T>
Routine<T> choose_routine(const Chunk<T>& chunk) {
  if (simd_lanes(chunk) == 1) return run_alone<Use, T>;
#ifdef __x86_64__
  if constexpr (!is_complex<T>) {
    if (vector_bytes(chunk.type) == wide_vector_bytes) return run_pack<Use, T, wide_vector_bytes>;
  }
#endif
  return run_pack<Use, T, usual_vector_bytes>;
}

template <Scalar T>
void share_out(const Chunk<T>& chunk, Routine<T> routine, Index bytes, std::span<std::byte> workspace) {
  const Index lanes = simd_lanes(chunk);
  bytes = round_up(bytes, arena_alignment) * lanes;
  const Index packs = ceil_div(chunk.count, lanes);
  // One thread alone leaves the others to LAPACK.
  const auto threads = static_cast<int>(std::min({Index{omp_get_max_threads()}, std::ssize(workspace) / bytes, packs}));
  const Index batch = std::clamp<Index>(packs / (Index{8} * threads), 1, 64);
  FirstFailure failure;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (Index begin = 0; begin < packs; begin += batch) {
    Tally found;
    failure.guard([&] {
      for (Index pack = begin; pack < std::min(begin + batch, packs); ++pack) {
        found.add(routine(chunk, pack * lanes, workspace.subspan(omp_get_thread_num() * bytes, bytes)));
      }
    });
#pragma omp critical(batch_tally)
    chunk.tally->add(found);
  }
  failure.rethrow();
}

}  // namespace

int simd_lanes(const core::Recipe& recipe) {
  if (recipe.method != Method::direct || recipe.staged) return 1;
  return std::max(vector_bytes(recipe.type) / (is_single(recipe.type) ? 4 : 8), 1);
}

template <Scalar T>
void run_on_cpu(const Chunk<T>& chunk, std::span<std::byte> workspace) {
  Index bytes = working_bytes(chunk, Step::solve) + (chunk.method == Method::vendor ? lapack_bytes(chunk) : 0);
  const auto run = [&]<class Use>(Use, const Chunk<T>& items) {
    share_out<T>(items, choose_routine<Use>(items), bytes, workspace);
  };
  *chunk.tally = {};
  core::for_each_solver(chunk, run);
  bytes = working_bytes(chunk, Step::check);
  run(core::Use<core::Check>{}, chunk);
}

#define INSTANTIATE(T) template void run_on_cpu(const Chunk<T>&, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::batch
