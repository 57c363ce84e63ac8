// Stage 1 for an SVD. With Q = I − V·T·Vᴴ from a panel of columns and P = I − U·S·Uᴴ from the rows beside it,
// Qᴴ·A·P = A − V·Yᴴ − X·Uᴴ, where Y = Aᴴ·V·T and X = (A − V·Yᴴ)·U·S. So L = [V, X, ...] and
// R = [Y, U, ...].
#include "ooc/tiles/collectives.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

struct GeneralBuffers {
  GeneralBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
      : left(layout.take(problem.long_side, 2 * blocking.wide_band * blocking.panels_held, problem.type)),
        right(layout.take(problem.n, left.cols, problem.type)),
        panel(layout.take(left.rows, blocking.wide_band, problem.type)),
        v(layout.take(left.rows, panel.cols, problem.type)),
        gathered(layout.take(problem.n, 2 * v.cols, problem.type)),
        t(layout.take(v.cols, v.cols, problem.type)),
        small(layout.take(left.cols, v.cols, problem.type)),
        work(layout.take_bytes(panel_work_bytes(left.rows, v.cols, problem.type))),
        halves(layout.take_bytes(blocking.halves_bytes)) {}

  AnyView left;
  AnyView right;
  AnyView panel;  ///< and then A·U
  AnyView v;
  AnyView gathered;  ///< [Aᴴ·V, the adjoint of the panel's rows]
  AnyView t;         ///< and then S
  AnyView small;
  std::span<std::byte> work;
  std::span<std::byte> halves;
};

class GeneralToBand final : public DenseToBand {
 public:
  GeneralToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band, BySide<Reflectors>& reflectors)
      : DenseToBand(solve, dense, band), buffers_(context, solve.problem, solve.blocking()), reflectors_(reflectors) {}

  void reduce(Range cols) override {
    const Range rows{cols.begin, matrix.rows};
    const Range local{0, cols.size()};
    const Range beside{cols.end, matrix.cols};
    const AnyView panel = buffers_.panel(rows, local);
    take_panel(cols, panel);
    factor(panel, buffers_.v(rows, local), buffers_.t(local, local), buffers_.work);
    store_reflectors(reflectors_.left, cols, buffers_.v, buffers_.t);

    const AnyView rows_adjoint = buffers_.gathered.col_range({width, 2 * width});
    copy_adjoint(context.compute(), buffers_.panel(cols, local), rows_adjoint(cols, local));
    if (!beside.empty()) {
      gather_rows(cols, beside);
      const AnyView u = buffers_.right.col_range(next_columns()[1]);
      factor(rows_adjoint.row_range(beside), u.row_range(beside), buffers_.t, buffers_.work);
      store_reflectors(reflectors_.right, cols, u, buffers_.t);
    }
    store_band(cols, rows_adjoint({cols.begin, matrix.cols}, local));
    if (!beside.empty()) hold_update(cols, beside);
  }

 private:
  void apply_held(Queue& queue, Range rows, Range cols, AnyView block) const override {
    gemm(queue, Op::plain, Op::adjoint, -1, buffers_.left(rows, held), buffers_.right(cols, held), 1, block,
         buffers_.halves);
  }

  /// product −= outer·innerᴴ·x
  void correct(AnyConstView outer, AnyConstView inner, AnyConstView x, AnyView product) const {
    const AnyView small = buffers_.small.row_range({0, inner.cols});
    gemm(context.compute(), Op::adjoint, Op::plain, 1, inner, x, 0, small);
    gemm(context.compute(), Op::plain, Op::plain, -1, outer, small, 1, product);
  }

  /// Forms V and Y in their places, and the adjoint of the rows `top` of Qᴴ·A.
  void gather_rows(Range top, Range beside) {
    Queue& queue = context.compute();
    const Range trailing{top.begin, matrix.rows};
    const AnyView gathered = buffers_.gathered;
    fill_zero(queue, gathered.row_range(beside));
    const auto gather = [&](Queue& q, Range rows, Range cols, AnyView block) {
      gemm(q, Op::adjoint, Op::plain, 1, block, buffers_.v.row_range(rows), 1, gathered(cols, {0, width}),
           buffers_.halves);
      const Range shared = intersect(rows, top);
      if (shared.empty()) return;
      copy_adjoint(q, block.row_range(shared - rows.begin), gathered(cols, shared + (width - top.begin)));
    };
    update({top.begin, top.end}, gather, 0.75 * work_share(matrix.cols, top, 3));
    sum_over_workers(context, gathered.row_range(beside));

    const AnyView v = buffers_.v.row_range(trailing);
    const AnyView product = gathered(beside, {0, width});
    const Range own = next_columns()[0];
    const Range with_own{0, own.end};
    correct(buffers_.right(beside, held), buffers_.left(trailing, held), v, product);
    gemm(queue, Op::plain, Op::plain, 1, product, buffers_.t, 0, buffers_.right(beside, own));
    copy(queue, v, buffers_.left(trailing, own));
    gemm(queue, Op::plain, Op::adjoint, -1, buffers_.right(beside, with_own), buffers_.left(top, with_own), 1,
         gathered(beside, {width, 2 * width}));
  }

  void hold_update(Range top, Range beside) {
    Queue& queue = context.compute();
    const Range below{top.end, matrix.rows};
    const Range own = next_columns()[1];
    const Range before{0, own.begin};
    const AnyView u = buffers_.right.col_range(own);
    const AnyView product = buffers_.panel.row_range(below);
    fill_zero(queue, product);
    const auto multiply = [&](Queue& q, Range rows, Range cols, AnyView block) {
      gemm(q, Op::plain, Op::plain, 1, block, u.row_range(cols), 1, buffers_.panel.row_range(rows), buffers_.halves);
    };
    matrix.sweep(context, {top.end, top.end}, Access::read, multiply, 0.25 * work_share(matrix.cols, top, 3));
    sum_over_workers(context, product);

    correct(buffers_.left(below, before), buffers_.right(beside, before), u.row_range(beside), product);
    gemm(queue, Op::plain, Op::plain, 1, product, buffers_.t, 0, buffers_.left(below, own));
    held.end = own.end;
  }

  Allocated<GeneralBuffers> buffers_;
  BySide<Reflectors>& reflectors_;
};

}  // namespace

std::unique_ptr<DenseToBand> reduce_general(const Solve& solve, TiledMatrix& matrix, ColumnBlocks& band,
                                            BySide<Reflectors>& reflectors) {
  return std::make_unique<GeneralToBand>(solve, matrix, band, reflectors);
}

Index general_reduction_bytes(const ProblemSize& problem, const Blocking& blocking) {
  return measure<GeneralBuffers>(problem, blocking);
}

}  // namespace eigenstream
