#include "ooc/algebra/dense.hpp"

#include "ooc/algebra/cuda/libraries.hpp"
#include "ooc/core/units.hpp"
#include "ooc/device/launch.hpp"

namespace eigenstream {

std::vector<double> solve_in_memory(Context& context, const DenseEigenproblem& problem) {
  const Workspace workspace(context, context.compute().dense_workspace_bytes(problem));
  context.compute().solve_dense(problem, workspace.memory());
  return fetch_real_column(context, problem.values);
}

std::vector<double> solve_in_memory(Context& context, const cpu::DenseSvd& problem) {
  Queue& queue = context.compute();
  Index bytes = cpu::svd_workspace_bytes(problem);
  run_if_cuda(queue, [&](auto& q) { bytes = cuda::svd_workspace_bytes(q, problem); });
  const Workspace workspace(context, bytes);
  if (!run_if_cuda(queue, [&](auto& q) { cuda::solve_svd(q, problem, workspace.memory()); })) {
    queue.run_on_host([problem, memory = workspace.memory()] { cpu::solve_svd(problem, memory); });
  }
  return fetch_real_column(context, problem.values);
}

Index dense_eig_bytes(DeviceKind kind, Index n, ScalarType type, bool vectors) {
  // Xsyevd asks for 4n² entries and a little more, even for values alone.
  return round_up(kind == DeviceKind::cuda
                      ? 4 * footprint(n, n, size_of(type)) + 1024 * n * size_of(type) + 4 * mebibyte
                      : cpu::dense_workspace_bytes(n, type, vectors),
                  arena_alignment);
}

Index dense_svd_bytes(DeviceKind kind, Index rows, Index cols, ScalarType type, bool vectors) {
  const AnyView a{nullptr, rows, cols, rows, type};
  return round_up(kind == DeviceKind::cuda ? (3 * rows * cols + 1024 * (rows + cols)) * size_of(type) + 4 * mebibyte
                                           : cpu::svd_workspace_bytes({.matrix = a, .u = vectors ? a : AnyView{}}),
                  arena_alignment);
}

}  // namespace eigenstream
