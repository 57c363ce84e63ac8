#include "batch/dense/staged/around.hpp"
#include "batch/dense/staged/check_kernels.hpp"
#include "batch/dense/staged/completion_kernels.hpp"
#include "batch/dense/staged/rounds.hpp"
#include "ooc/device/layout.hpp"

namespace eigenstream::batch::staged {
namespace {

template <Scalar T>
struct CompletionBuffers {
  CompletionBuffers(Layout& layout, const core::Recipe& recipe, Index count)
      : u(layout.take<T>(recipe.rows, recipe.cols, count)),
        reflectors(layout.take<Householder<T>>(recipe.cols, 1, count)) {}

  Stack<T> u;
  Stack<Householder<T>> reflectors;
};

}  // namespace

Index completion_bytes(const core::Recipe& recipe, Index count) {
  return dispatch(recipe.type, [&]<Scalar T>() { return measure<CompletionBuffers<T>>(recipe, count); });
}

template <Scalar T>
void complete_bases(Queue& queue, const core::Chunk<T>& chunk, std::span<std::byte> workspace) {
  const Index n = chunk.cols;
  const auto bytes = [&](Index count) { return completion_bytes(chunk, count); };
  for (const Range range : split_into_rounds(chunk.count, std::ssize(workspace), bytes)) {
    const core::Chunk<T> items = chunk.items(range);
    Layout layout(workspace);
    const auto [u, reflectors] = CompletionBuffers<T>(layout, items, items.count);
    launch_warps(queue, n, items.count, FetchVectors<T>{items, u, {}});
    for (Index j = 0; j < n; ++j) launch_warps(queue, n - j, items.count, FactorBasis<T>{j, u, reflectors});
    launch_warps(queue, items.rows - n, items.count, FormComplement<T>{items, u, reflectors});
  }
  launch_warps(queue, chunk.rows, chunk.count, SpoilFailures<T>{chunk});
  launch_warps(queue, 1, 1, TallyItems{chunk.status, chunk.count, {}, false, chunk.tally});
}

#define INSTANTIATE(T) template void complete_bases(Queue&, const core::Chunk<T>&, std::span<std::byte>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream::batch::staged
