#include "solver/stacked/reduction.hpp"

#include "ooc/algebra/blas.hpp"
#include "ooc/core/error.hpp"
#include "solver/stacked/step_launch.hpp"

namespace eigenstream {
namespace {

/// Every step reads the panels twice, and every update reads and writes A, so their bytes are least near √n columns. On
/// an H100, 16 gain 5% at order 256, and are level with 32 at order 1,024, where an SVD gains 5%.
Index stacked_panel_width(Index n) { return n <= 1024 ? 16 : 32; }

Index partial_columns(const StackedShape& shape) {
  return ceil_div(shape.cols, kernels::stacked_tile_cols) +
         (shape.singular ? 0 : ceil_div(shape.cols, kernels::stacked_tile_rows));
}

}  // namespace

template <Scalar T>
StackedReduction<T>::StackedReduction(Layout& layout, const StackedShape& stack)
    : shape(stack),
      a(layout.take<T>(shape.rows, shape.cols, shape.count)),
      right_reflectors(layout.take<T>(shape.cols, shape.right_order(), shape.count)),
      taus(layout.take<T>(shape.count * shape.cols, 2)),
      diagonals(layout.take<double>(shape.count * shape.cols, 2)),
      width_(stacked_panel_width(shape.cols)),
      left_(layout.take<T>(shape.rows, 2 * width_, shape.count)),
      right_(layout.take<T>(shape.cols, 2 * width_, shape.count)),
      column_(layout.take<T>(shape.rows, 1, shape.count)),
      row_(layout.take<T>(shape.cols, shape.singular ? 1 : 0, shape.count)),
      partials_(layout.take<T>(shape.rows, partial_columns(shape), shape.count)),
      dots_(layout.take<T>(2 * width_, 2, shape.count)),
      overlaps_(layout.take<Real<T>>(ceil_div(shape.cols, WarpLanes::on_gpu), 1, shape.count)),
      scalars_(layout.take<kernels::StepScalars<T>>(shape.count, 1)) {}

/// The step for column j, or with a plain operand for row j.
template <Scalar T>
kernels::ReflectorStep<T> StackedReduction<T>::step(kernels::Operand operand, Index j) const {
  const bool adjoint = operand == kernels::Operand::adjoint;
  const bool of_row = operand == kernels::Operand::plain;
  const Stack<T> reflectors = of_row ? right_reflectors : a;
  return {.operand = operand,
          .pivot = narrow(adjoint ? j : j + 1),
          .first = narrow(j + 1),
          .used = narrow(j % width_ * 2 + (of_row ? 1 : 0)),
          .backwards = shape.singular ? of_row : j % 2 == 1,
          .a = a,
          .near = adjoint ? left_ : right_,
          .far = adjoint ? right_ : left_,
          .x = of_row ? row_ : column_,
          .next = adjoint ? row_ : column_,
          .stored = shape.vectors ? reflectors({0, reflectors.first.rows}, {j, j + 1}) : Stack<T>{},
          .partials = partials_,
          .dots = dots_,
          .overlaps = overlaps_,
          .scalars = scalars_.data,
          .tau = &taus(j, of_row ? 1 : 0),
          .beta = &diagonals(j, adjoint ? 0 : 1)};
}

/// Of a Hermitian matrix only a few strips, which cover its lower triangle.
template <Scalar T>
void StackedReduction<T>::update(Queue& queue, Index first) const {
  constexpr Index least_strip = 128;
  constexpr Index most_strips = 4;
  const Index n = shape.cols;
  const Index strip = shape.singular ? n : round_up(ceil_div(n - first, most_strips), least_strip);
  const Range depth{0, 2 * width_};
  for (const Range part : split({round_down(first, kernels::stacked_tile_cols), n}, strip)) {
    const Range cols = intersect(part, {first, n});
    const Range rows{cols.begin, shape.rows};
    gemm<T>(queue, Op::plain, Op::adjoint, -1, left_(rows, depth), right_(cols, depth), 1, a(rows, cols));
  }
}

template <Scalar T>
void StackedReduction<T>::run(Queue& queue) const {
  using kernels::Operand;
  const Index n = shape.cols;
  const auto reflect = [&](const kernels::ReflectorStep<T>& one) {
    launch_step(queue, 1 + one.panel_tasks() + one.product_tasks(), shape.count, kernels::MultiplyByTail<T>{one});
    launch_step(queue, ceil_div(shape.rows, WarpLanes::on_gpu), shape.count, kernels::FormProducts<T>{one});
  };
  launch(queue, {shape.rows, 1, shape.count},
         kernels::StartReduction<T>{a, right_reflectors, column_, taus, diagonals});
  for (Index j = 0; j < (shape.singular ? n : n - 1); ++j) {
    if (j > 0 && j % width_ == 0) update(queue, j);
    if (shape.singular) {
      reflect(step(Operand::adjoint, j));
      if (j + 1 < n) reflect(step(Operand::plain, j));
      continue;
    }
    const kernels::ReflectorStep<T> both_sides = step(Operand::hermitian, j);
    reflect(both_sides);
    launch_step(queue, ceil_div(n - j - 1, WarpLanes::on_gpu), shape.count,
                kernels::MirrorUpdate<T>{both_sides, &diagonals(j + 1, 0)});
  }
}

#define INSTANTIATE(T) template struct StackedReduction<T>;
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
