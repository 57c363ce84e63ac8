#include "solver/to_band/one_stage.hpp"

#include "ooc/core/error.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/device/launch.hpp"
#include "solver/state/tiled_matrix.hpp"

namespace eigenstream {
namespace {

void tridiagonalize(Queue& queue, const OneStageBuffers& buffers) {
  const auto on_gpu = [&](auto& q) {
    dispatch(buffers.a.type, [&]<Scalar T>() { cuda::tridiagonalize<T>(q, buffers); });
  };
  if (run_if_cuda(queue, on_gpu)) return;
  const AnyView v = buffers.v.row_range({0, buffers.v.cols});
  copy(queue, buffers.a.corner(v.rows, v.cols), v);
  queue.run_on_host([v, diagonals = buffers.diagonals] { cpu::tridiagonalize(v, diagonals); });
}

}  // namespace

Diagonals reduce_in_one_stage(Context& context, TiledMatrix matrix, Reflectors& reflectors, ScalarType type) {
  const Index n = matrix.cols;
  if (context.workers().size() > 1 || !matrix.hermitian || n > largest_one_stage_order)
    throw usage_error("a band of 1 is for a small eigenproblem on one device");
  const Allocated<OneStageBuffers> buffers(context, n, type);
  const AnyView square = buffers.a.corner(n, n);
  fill_zero(context.compute(), buffers.a.row_range({n, buffers.a.rows}));
  matrix.gather_columns(context, {0, n}, square);
  matrix.drop_before(n);
  impose(context.compute(), kernels::Pattern::hermitian, square);
  context.scheduler().run(Task{{}, [&](Queue& queue) { tridiagonalize(queue, buffers); }, 1});
  reflectors.columns.store(context, {0, n}, [&](Queue& queue, Range rows, Range cols, AnyView part) {
    copy(queue, buffers.v(rows, cols), part);
  });

  const Matrix<Complex128> both = fetch(context, buffers.diagonals);
  Diagonals result;
  for (Index j = 0; j < n; ++j) {
    result.diagonal.push_back(both(j, 0).re);
    result.off_diagonal.push_back(j + 1 < n ? both(j, 1).re : 0);
  }
  return result;
}

}  // namespace eigenstream
