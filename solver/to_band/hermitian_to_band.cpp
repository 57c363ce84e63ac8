// Stage 1 for a Hermitian matrix. With Q = I − V·T·Vᴴ from a panel, Qᴴ·A·Q = A − V·Wᴴ − W·Vᴴ, where Y = A·V and
// W = (Y − ½·V·Tᴴ·Vᴴ·Y)·T. So L = [V, W, ...], and R is L with each pair swapped.
#include "ooc/device/launch.hpp"
#include "ooc/tiles/collectives.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/band_kernels.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

struct HermitianBuffers {
  HermitianBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
      : left(layout.take(problem.n, 2 * blocking.wide_band * blocking.panels_held, problem.type)),
        right(layout.take(std::min(problem.n, std::max(blocking.tile, blocking.wide_band)), left.cols, problem.type)),
        v(layout.take(problem.n, blocking.wide_band, problem.type)),
        y(layout.take(problem.n, v.cols, problem.type)),
        t(layout.take(v.cols, v.cols, problem.type)),
        s(layout.take(v.cols, left.cols, problem.type)),
        work(layout.take_bytes(panel_work_bytes(problem.n, v.cols, problem.type))),
        halves(layout.take_bytes(blocking.halves_bytes)) {}

  AnyView left;
  AnyView right;  ///< some of its rows
  AnyView v;
  AnyView y;  ///< the panel first
  AnyView t;
  AnyView s;
  std::span<std::byte> work;
  std::span<std::byte> halves;
};

class HermitianToBand final : public DenseToBand {
 public:
  HermitianToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band, Reflectors& reflectors)
      : DenseToBand(solve, dense, band), buffers_(context, solve.problem, solve.blocking()), reflectors_(reflectors) {}

  void reduce(Range cols) override {
    const Range below{cols.end, matrix.cols};
    const AnyView panel = buffers_.y({cols.begin, below.end}, {0, cols.size()});
    take_panel(cols, panel);
    if (!below.empty()) factor(buffers_.y.row_range(below), buffers_.v.row_range(below), buffers_.t, buffers_.work);
    store_band(cols, panel);
    store_reflectors(reflectors_, cols, buffers_.v, buffers_.t);
    if (below.empty()) return;
    multiply_trailing(cols, below);
    hold_update(below);
  }

 private:
  /// block −= L(rows)·Cᴴ, where C is `swapped` with each pair of panels swapped back.
  void subtract_held(Queue& queue, Range rows, AnyConstView swapped, AnyView block) const {
    const AnyView right = buffers_.right({0, swapped.rows}, held);
    dispatch(block.type, [&]<Scalar T>() {
      launch(queue, {right.rows, width, held.end / (2 * width)},
             kernels::SwapPanels<T>{swapped.as<T>(), right.as<T>(), width});
    });
    gemm(queue, Op::plain, Op::adjoint, -1, buffers_.left(rows, held), right, 1, block, buffers_.halves);
  }

  void apply_held(Queue& queue, Range rows, Range cols, AnyView block) const override {
    subtract_held(queue, rows, buffers_.left(cols, held), block);
  }

  /// Y = (A − L·Rᴴ)·V
  void multiply_trailing(Range cols, Range below) {
    Queue& queue = context.compute();
    const AnyView y = buffers_.y.row_range(below);
    fill_zero(queue, y);
    const auto multiply = [&](Queue& q, Range rows, Range columns, AnyView block) {
      add_hermitian_product(q, rows, columns, block, buffers_.v, buffers_.y, buffers_.halves);
    };
    update({cols.end, cols.end}, multiply, work_share(matrix.cols, cols, 3));
    sum_over_workers(context, y);
    const AnyView s = buffers_.s.col_range(held);
    gemm(queue, Op::adjoint, Op::plain, 1, buffers_.v.row_range(below), buffers_.left(below, held), 0, s);
    subtract_held(queue, below, s, y);
  }

  void hold_update(Range rows) {
    Queue& queue = context.compute();
    const AnyView v = buffers_.v.row_range(rows);
    const AnyView y = buffers_.y.row_range(rows);
    const AnyView vy = buffers_.s.col_range({0, width});
    const AnyView m = buffers_.s.col_range({width, 2 * width});
    const auto [for_v, for_w] = next_columns();
    gemm(queue, Op::adjoint, Op::plain, 1, v, y, 0, vy);
    gemm(queue, Op::adjoint, Op::plain, 1, buffers_.t, vy, 0, m);
    gemm(queue, Op::plain, Op::plain, -0.5, v, m, 1, y);
    gemm(queue, Op::plain, Op::plain, 1, y, buffers_.t, 0, buffers_.left(rows, for_w));
    copy(queue, v, buffers_.left(rows, for_v));
    held.end = for_w.end;
  }

  Allocated<HermitianBuffers> buffers_;
  Reflectors& reflectors_;
};

}  // namespace

std::unique_ptr<DenseToBand> reduce_hermitian(const Solve& solve, TiledMatrix& matrix, ColumnBlocks& band,
                                              BySide<Reflectors>& reflectors) {
  return std::make_unique<HermitianToBand>(solve, matrix, band, reflectors.right);
}

Index hermitian_reduction_bytes(const ProblemSize& problem, const Blocking& blocking) {
  return measure<HermitianBuffers>(problem, blocking);
}

}  // namespace eigenstream
