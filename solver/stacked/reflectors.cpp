#include "solver/stacked/reflectors.hpp"

#include "solver/vectors/triangles.hpp"

namespace eigenstream {
namespace {

/// Wider groups make faster products, but add about 3·width/n to their flops.
Index stacked_group_width(Index n) { return n < 768 ? 64 : n < 2048 ? 128 : 256; }

}  // namespace

template <Scalar T>
StackedBackTransform<T>::StackedBackTransform(Layout& layout, const StackedShape& shape)
    : width_(stacked_group_width(shape.cols)),
      groups_(ceil_div(shape.left_order(), width_)),
      triangles_(layout.take<T>(width_, width_, groups_ * shape.count)),
      grams_(layout.take<T>(width_, width_, groups_ * shape.count)),
      folded_(layout.take<T>(width_, shape.left_order(), shape.count)) {}

template <Scalar T>
void StackedBackTransform<T>::apply(Queue& queue, Stack<T> reflectors, const T* taus, Stack<T> z) const {
  const Index n = z.first.cols;
  const std::vector<Range> groups = split({0, n}, width_);
  const auto of_group = [&](Stack<T> all, Range group) {
    return Stack<T>{all[group.begin / width_].corner(group.size(), group.size()), groups_ * all.stride, z.count};
  };
  const auto rows_of = [&](Range group) { return Range{group.begin, z.first.rows}; };

  launch(queue, {width_, width_, triangles_.count},
         kernels::StartStackedTriangles<T>{taus, n, groups_, grams_, triangles_});
  for (const Range group : groups) {
    const Stack<T> v = reflectors(rows_of(group), group);
    gemm<T>(queue, Op::adjoint, Op::plain, 1, v, v, 0, of_group(grams_, group));
  }
  join_triangles(queue, grams_, triangles_);

  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    const Stack<T> v = reflectors(rows_of(*group), *group);
    const Stack<T> part = z(rows_of(*group), {0, n});
    // The Gram matrices are finished with, and an item's lie side by side.
    const Stack<T> product{grams_.first.corner(group->size(), n), groups_ * grams_.stride, z.count};
    const Stack<T> folded = folded_.corner(group->size(), n);
    gemm<T>(queue, Op::adjoint, Op::plain, 1, v, part, 0, product);
    gemm<T>(queue, Op::plain, Op::plain, 1, of_group(triangles_, *group), product, 0, folded);
    gemm<T>(queue, Op::plain, Op::plain, -1, v, folded, 1, part);
  }
}

#define INSTANTIATE(T) template class StackedBackTransform<T>;
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
