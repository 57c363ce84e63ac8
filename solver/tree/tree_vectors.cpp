#include "solver/tree/tree_vectors.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/algebra/blas.hpp"
#include "ooc/core/error.hpp"
#include "solver/tree/tree_kernels.hpp"

namespace eigenstream {
namespace {

/// Rows of a merge's eigenvector matrix formed at a time: enough for a product at full speed.
constexpr Index block_rows = 2048;

/// A node with fewer multiplications takes an H100 less time in a plain kernel than its own launches would, 40 µs.
constexpr Index launch_bound_product = 60'000'000;

/// Works on the rows of one child of the root. `products` has a row for each of those.
template <std::floating_point R>
struct Descent {
  Context& context;
  View<const double> table;
  Side side;
  View<R> block;
  View<R> x;
  View<R> products;

  void undo_rotations(Queue& queue, const MergeNode& node) const {
    // The rotation that joins the children's null vectors comes first, and is of the right vectors alone.
    const Range listed{side == Side::left && node.rows.end < x.rows ? 1 : 0, node.rotations};
    if (!listed.empty()) launch(queue, {x.cols}, kernels::UndoRotations<R>{table, listed + node.rows.begin, x});
  }

  /// The CPU has no launches to spare, but its checking mode stands in for a GPU.
  bool is_launch_bound(Index size) const {
    const bool launches = context.resources().kind == DeviceKind::cuda || context.resources().checking_seed;
    return launches && size <= block.rows && size * size * x.cols < launch_bound_product;
  }

  View<R> stacked(Range rows, Index size) const { return {block.data, rows.size(), size, rows.size()}; }

  void multiply_stacked(Queue& queue, Range rows, Index depth, View<R> blocks) const {
    using Multiply = kernels::MultiplyBlocks<R>;
    launch(queue, {rows.size(), ceil_div(x.cols, Multiply::width)},
           Multiply{{x.rows, depth, rows.begin}, blocks, x, products});
    copy<R>(queue, products.row_range({0, rows.size()}), x.row_range(rows));
  }

  void merge(Queue& queue, Index depth, std::span<const MergeNode> nodes) const {
    const Range rows{nodes.front().rows.begin, nodes.back().rows.end};
    if (const Index size = ceil_div(x.rows, Index{1} << depth); nodes.size() > 1 && is_launch_bound(size)) {
      const View<R> blocks = stacked(rows, size);
      launch(queue, {rows.size(), size}, kernels::MergeBlocks<R>{table, side, {x.rows, depth, rows.begin}, blocks});
      multiply_stacked(queue, rows, depth, blocks);
    } else {
      merge_each(queue, rows, nodes);
    }
    for (const MergeNode& node : nodes) undo_rotations(queue, node);
  }

  void merge_each(Queue& queue, Range rows, std::span<const MergeNode> nodes) const {
    for (const MergeNode& node : nodes) {
      const Range kept = Range{0, node.kept} + node.rows.begin;
      const Range deflated{kept.end, node.rows.end};
      for (const Range some : split(kept, block.rows)) {
        const View<R> u = block.corner(some.size(), kept.size());
        launch(queue, {u.rows, u.cols}, kernels::CauchyBlock<R>{table, side, some.begin, kept.begin, u});
        gemm<R>(queue, Op::plain, Op::plain, 1, u, x.row_range(kept), 0, products.row_range(some - rows.begin));
      }
      copy<R>(queue, x.row_range(deflated), products.row_range(deflated - rows.begin));
    }
    launch(queue, {rows.size(), x.cols}, kernels::GatherRows<R>{table, rows.begin, products, x.row_range(rows)});
  }

  void multiply_leaves(const Matrix<double>& vectors, Index depth, std::span<const Range> leaves) const {
    const Range rows{leaves.front().begin, leaves.back().end};
    Matrix<R> rounded(rows.size(), vectors.cols());
    convert(vectors.view().row_range(rows), rounded.view());
    const View<R> q = stacked(rows, vectors.cols());
    context.put(rounded.view(), q);
    if (is_launch_bound(q.cols)) return multiply_stacked(context.compute(), rows, depth, q);
    for (const Range leaf : leaves) {
      gemm<R>(context.compute(), Op::plain, Op::plain, 1, q(leaf - rows.begin, {0, leaf.size()}), x.row_range(leaf), 0,
              products.row_range(leaf - rows.begin));
    }
    copy<R>(context.compute(), products.row_range({0, rows.size()}), x.row_range(rows));
  }
};

template <class Item>
std::array<std::span<const Item>, 2> halves(const std::vector<Item>& items) {
  return {std::span(items).first(items.size() / 2), std::span(items).last(items.size() / 2)};
}

/// `x` gets the vectors, and `products` is scratch.
template <std::floating_point R>
void descend(Context& context, const Tree& tree, Side side, Range columns, const TreeVectorBuffers& buffers, View<R> x,
             View<R> products, double share) {
  const Index n = x.rows;
  const Matrix<double>& leaf_vectors = tree.leaves[side];
  if (n == 1) return launch(context.compute(), {}, kernels::Fill<R>{x, static_cast<R>(leaf_vectors(0, 0))});
  const Descent<R> descent{context, buffers.table, side, buffers.block.as<R>(), x, products};

  const MergeNode& root = tree.levels.front().nodes.front();
  context.put(View<const double>{&tree.order[columns.begin], x.cols, 1, x.cols}, buffers.chosen.row_range({0, x.cols}));
  context.put(tree.levels.front().table.view(), buffers.table);
  launch(context.compute(), {n, x.cols}, kernels::RootColumns<R>{buffers.table, side, buffers.chosen.data, x});
  descent.undo_rotations(context.compute(), root);

  for (Index depth = 1; depth < std::ssize(tree.levels); ++depth) {
    context.put(tree.levels[depth].table.view(), buffers.table);
    for (const auto nodes : halves(tree.levels[depth].nodes)) {
      context.scheduler().run(
          Task{{}, [&](Queue& queue) { descent.merge(queue, depth, nodes); }, std::ldexp(share / 2, -narrow(depth))});
    }
  }
  const auto leaves = tree_nodes(n, std::ssize(tree.levels));
  for (const auto some : halves(leaves)) descent.multiply_leaves(leaf_vectors, std::ssize(tree.levels), some);
}

Index rows_of_block(const ProblemSize& problem, const Blocking& blocking) {
  const Index affordable = blocking.one_stage() ? ceil_div(problem.n, 2) : round_down(blocking.slab / 4, 128);
  return std::max(blocking.leaf, std::min(block_rows, affordable));
}

}  // namespace

TreeVectorBuffers::TreeVectorBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : table(layout.take<double>(problem.n, field::stored_count(problem.singular()))),
      chosen(layout.take<double>(blocking.slab, 1)),
      block(layout.take(rows_of_block(problem, blocking), ceil_div(problem.n, 2), real_type_of(problem.type))),
      spare(layout.take(is_complex_type(problem.type) ? problem.n : ceil_div(problem.n, 2), blocking.slab,
                        real_type_of(problem.type))) {}

void make_tree_vectors(Context& context, const Tree& tree, Side side, Range columns, AnyView slab,
                       const TreeVectorBuffers& buffers, double share) {
  if (columns.empty()) return;
  const Index n = std::ssize(tree.values);
  dispatch(slab.type, [&]<Scalar T>() {
    using R = Real<T>;
    View<R> x{reinterpret_cast<R*>(slab.data), n, slab.cols, slab.ld};
    View<R> products = buffers.spare.as<R>().col_range({0, slab.cols});
    if constexpr (is_complex<T>) std::swap(x, products);
    descend(context, tree, side, columns, buffers, x, products, share);
    if constexpr (is_complex<T>) launch(context.compute(), {n, x.cols}, kernels::ScaledCopy<R, T>{x, slab.as<T>(), 1});
  });
  fill_zero(context.compute(), slab.row_range({n, slab.rows}));
}

}  // namespace eigenstream
