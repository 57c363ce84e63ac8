#include "solver/tree/ascent.hpp"

#include "ooc/device/launch.hpp"
#include "solver/tree/ascent_kernels.hpp"
#include "solver/tree/level_plan.hpp"

namespace eigenstream {
namespace {

void ascend_leaves(Context& context, const Tree& tree, AnyView x, const AscentBuffers& buffers) {
  const Matrix<double>& leaves = tree.leaves.right;
  AnyMatrix rounded(leaves.rows(), leaves.cols(), x.type);
  convert(leaves.view(), rounded.view());
  context.put(rounded.view(), buffers.entries.col_range({0, leaves.cols()}));
  const AnyView spare = buffers.spare.col_range({0, x.cols});
  copy(context.compute(), x, spare);
  for (const Range rows : tree_nodes(x.rows, std::ssize(tree.levels))) {
    gemm(context.compute(), Op::adjoint, Op::plain, 1, buffers.entries(rows, {0, rows.size()}), spare.row_range(rows),
         0, x.row_range(rows));
  }
}

/// Returns the number of chains of rotations.
Index put_level(Context& context, const MergeLevel& level, const AscentBuffers& buffers) {
  static_assert(sizeof(Range) == 2 * sizeof(double));
  context.put(level.table.view(), buffers.table);
  const std::vector<Range> chains = rotation_chains(level, Side::symmetric);
  if (const Index words = 2 * std::ssize(chains); words > 0) {
    context.put(View<const double>{reinterpret_cast<const double*>(chains.data()), words, 1, words},
                View<double>{reinterpret_cast<double*>(buffers.chains.data), words, 1, words});
  }
  return std::ssize(chains);
}

template <Scalar T>
void ascend_level(Queue& queue, const MergeLevel& level, Index chains, View<T> x, const AscentBuffers& buffers) {
  const AnyView spare = buffers.spare.col_range({0, x.cols});
  launch(queue, {chains, x.cols}, kernels::RedoRotations<T>{buffers.table, buffers.chains.data, x});
  launch(queue, {x.rows, x.cols}, kernels::OrderRows<T>{buffers.table, x, spare.as<T>()});
  copy(queue, spare, AnyView(x));
  for (const MergeNode& node : level.nodes) {
    const Range kept = Range{0, node.kept} + node.rows.begin;
    for (const Range roots : split(kept, buffers.entries.cols)) {
      const AnyView block = buffers.entries.corner(kept.size(), roots.size());
      launch(queue, {block.rows, block.cols},
             kernels::MergeEntries<T>{buffers.table, kept.begin, roots.begin, block.as<T>()});
      gemm(queue, Op::adjoint, Op::plain, 1, block, spare.row_range(kept), 0, AnyView(x.row_range(roots)));
    }
  }
}

}  // namespace

AscentBuffers::AscentBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : table(layout.take<double>(problem.n, field::stored_count(false))),
      chains(layout.take<Range>(problem.n / 2, 1)),
      spare(layout.take(problem.n, blocking.slab, problem.type)),
      entries(layout.take(problem.n, std::min(problem.n, std::max(blocking.leaf, blocking.block)), problem.type)) {}

void ascend_tree(Context& context, const Tree& tree, AnyView slab, const AscentBuffers& buffers, double share) {
  if (slab.empty()) return;
  ascend_leaves(context, tree, slab, buffers);
  for (Index depth = std::ssize(tree.levels) - 1; depth >= 0; --depth) {
    const MergeLevel& level = tree.levels[depth];
    const Index chains = put_level(context, level, buffers);
    const auto work = [&](Queue& queue) {
      dispatch(slab.type, [&]<Scalar T>() { ascend_level(queue, level, chains, slab.as<T>(), buffers); });
    };
    context.scheduler().run(Task{{}, work, share / 2 / static_cast<double>(level.nodes.size())});
  }
}

}  // namespace eigenstream
