#include "solver/stacked/forest.hpp"

#include <bit>

#include "ooc/algebra/blas.hpp"

namespace eigenstream {
namespace {

/// A library's product for each wider child makes at most n/16 calls.
constexpr Index widest_small_child = 32;

kernels::ForestTables take_forest_tables(Layout& layout, const StackedShape& shape, View<const double> diagonals) {
  const Index rows = shape.count * shape.cols;
  const View<double> numbers = layout.take<double>(rows, Frontier::number_columns);
  const View<Index> lists = layout.take<Index>(rows, Frontier::list_columns);
  return {shape.singular, diagonals, Frontier(numbers, lists), layout.take<double>(rows, field::count),
          layout.take<Index>(rows, 1).data};
}

/// There are so many rows that a thread for each fills the device.
template <bool squared>
void solve_forest_level(Queue& queue, View<double> table) {
  launch(queue, {table.rows}, kernels::SecularRoots<squared, OneLane>{table, {}});
  launch(queue, {table.rows}, kernels::SecularWeights<squared, OneLane>{table, {}});
  launch(queue, {table.rows}, kernels::SecularNorms<squared, OneLane>{table, {}});
}

}  // namespace

template <Scalar T>
Forest<T>::Levels::Levels(Layout& layout, const StackedShape& shape, Index order)
    : even(layout.take<R>(shape.cols, order, shape.count)),
      odd(layout.take<R>(shape.cols, ceil_div(order, 2), shape.count)) {}

template <Scalar T>
Forest<T>::Forest(Layout& layout, const StackedShape& stack, View<const double> diagonals)
    : shape(stack),
      values(layout.take<double>(shape.cols, 1, shape.count)),
      left(layout.take<T>(shape.rows, shape.left_order(), shape.count)),
      right(layout.take<T>(shape.cols, shape.right_order(), shape.count)),
      tables_(take_forest_tables(layout, shape, diagonals)),
      left_levels_(layout, shape, shape.left_order()),
      right_levels_(layout, shape, shape.right_order()) {}

template <Scalar T>
template <class Work>
void Forest<T>::for_each_side(const Work& work) const {
  if (!shape.vectors) return;
  work(shape.singular ? Side::left : Side::symmetric, left_levels_, left);
  if (shape.singular) work(Side::right, right_levels_, right);
}

template <Scalar T>
void Forest<T>::merge_vectors(Queue& queue, kernels::ForestLevel level, Side side, const Levels& levels) const {
  const Index n = shape.cols;
  const Stack<R> children = levels.at(level.depth + 1);
  const Stack<R> parents = levels.at(level.depth);
  // The left vectors' memory is free until the end.
  const Stack<R> merges{
      {reinterpret_cast<R*>(left.first.data), n, n, parents.first.ld}, levels.even.stride, shape.count};
  launch(queue, {n, ceil_div(level.widest(), kernels::FormMerges<R>::columns), shape.count},
         kernels::FormMerges<R>{tables_.table, side, level, merges});
  launch(queue, {n, 1, shape.count}, kernels::RotateMerges<R>{tables_.table, tables_.rotations, side, level, merges});

  const kernels::ForestLevel below = level.below();
  if (below.widest() <= widest_small_child) {
    return launch(queue, {n, ceil_div(level.widest(), kernels::MultiplySmallNodes<R>::columns), shape.count},
                  kernels::MultiplySmallNodes<R>{level, children, merges, parents});
  }
  for (Index child = 0; child < below.nodes(); ++child) {
    const Range rows = below.rows(child);
    const Range cols{0, level.rows(child / 2).size()};
    gemm<R>(queue, Op::plain, Op::plain, 1, children(rows, {0, rows.size()}), merges(rows, cols), 0,
            parents(rows, cols));
  }
}

template <Scalar T>
void Forest<T>::run(Queue& queue) const {
  const Index n = shape.cols;
  const Extent rows{n, 1, shape.count};
  const auto leaves = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n - 1)));
  launch(queue, rows, kernels::StartForest{tables_, n});
  for_each_side([&](Side side, const Levels& levels, Stack<T> /*z*/) {
    launch(queue, rows, kernels::LeafVectors<R>{tables_.diagonals, side, levels.at(leaves)});
  });

  for (int depth = leaves - 1; depth >= 0; --depth) {
    const kernels::ForestLevel level{n, depth};
    launch(queue, rows, kernels::SortNodes{tables_, level});
    launch(queue, {level.nodes(), 1, shape.count}, kernels::DeflateNodes{tables_, level});
    (shape.singular ? solve_forest_level<true> : solve_forest_level<false>)(queue, tables_.table);
    launch(queue, {tables_.table.rows}, kernels::AdvanceForest{tables_});
    for_each_side([&](Side side, const Levels& levels, Stack<T> /*z*/) { merge_vectors(queue, level, side, levels); });
  }

  launch(queue, rows, kernels::SortNodes{tables_, {n, 0}});
  launch(queue, rows, kernels::CollectValues{tables_, values});
  for_each_side([&](Side /*side*/, const Levels& levels, Stack<T> z) {
    launch_warps(queue, n, shape.count, kernels::CollectVectors<T>{tables_, levels.at(0), z});
  });
}

#define INSTANTIATE(T) template struct Forest<T>;
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
