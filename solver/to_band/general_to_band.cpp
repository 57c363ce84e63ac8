// Stage 1 for an SVD. With Q = I − V·T·Vᴴ from a panel of columns and P = I − U·S·Uᴴ from the rows beside it,
// Qᴴ·A·P = A − V·Yᴴ − X·Uᴴ, where Y = Aᴴ·V·T and X = (A − V·Yᴴ)·U·S. So L = [V, X, ...] and
// R = [Y, U, ...].
#include "ooc/tiles/collectives.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

/// Once they are stored, `panel` takes A·U, `v` takes U, and `t` takes S.
struct GeneralBuffers : PanelBuffers {
  GeneralBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
      : PanelBuffers(layout, problem, blocking),
        left(layout.take(down, 2 * v.cols * blocking.panels_held, problem.type)),
        right(layout.take(across, left.cols, problem.type)),
        y(layout.take(across, v.cols, problem.type)),
        rows(layout.take(problem.n, v.cols, problem.type)),
        rows_across(problem.workers == 1 ? rows : layout.take(across, v.cols, problem.type)),
        small(layout.take(left.cols, v.cols, problem.type)) {}

  AnyView left;
  AnyView right;
  AnyView y;     ///< Aᴴ·V
  AnyView rows;  ///< the adjoint of the panel's rows
  AnyView rows_across;
  AnyView small;
};

class GeneralToBand final : public DenseToBand {
 public:
  GeneralToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band, BySide<Reflectors>& reflectors)
      : DenseToBand(solve, dense, band), buffers_(context, solve.problem, solve.blocking()), reflectors_(reflectors) {}

  void reduce(Range cols) override {
    const Range rows{cols.begin, matrix.rows};
    const Range local{0, cols.size()};
    const Range beside{cols.end, matrix.cols};
    Queue& queue = context.compute();
    const GeneralBuffers& b = buffers_;
    take_panel(cols);
    if (makes(cols)) {
      factor_wide_panel(queue, b.panel(rows, local), b.v(rows, local), b.t(local, local), b.work);
      copy_adjoint(queue, b.panel(cols, local), b.rows(cols, local));
    }
    store_reflectors(reflectors_.left, cols, b.v);
    if (!beside.empty()) {
      deal_factors(cols, Course::down, rows, b.v, b.v_down);
      join_shares(Course::down, rows, b.v_down);
      multiply_adjoint(cols, beside);
      collect_rows(cols, beside);
      const AnyView u_across = b.right.col_range(next_columns()[1]);
      const AnyView u = context.workers().size() == 1 ? u_across : b.v;
      if (makes(cols)) factor_wide_panel(queue, b.rows.row_range(beside), u.row_range(beside), b.t, b.work);
      store_reflectors(reflectors_.right, cols, u);
      deal_factors(cols, Course::across, beside, u, u_across);
      join_shares(Course::across, beside, u_across);
    }
    store_band(cols, b.rows({cols.begin, matrix.cols}, local));
    if (!beside.empty()) hold_update(cols, beside);
  }

 private:
  const PanelBuffers& panel_buffers() const override { return buffers_; }

  void apply_held(Queue& queue, Range rows, Range cols, AnyView block) const override {
    gemm(queue, Op::plain, Op::adjoint, -1, buffers_.left(rows, held), buffers_.right(cols, held), 1, block,
         buffers_.halves);
  }

  /// product −= outer·innerᴴ·x, all of them in shares.
  void correct(AnyConstView outer, AnyConstView inner, AnyConstView x, AnyView product) const {
    const AnyView small = buffers_.small.row_range({0, inner.cols});
    gemm(context.compute(), Op::adjoint, Op::plain, 1, inner, x, 0, small);
    sum_over_workers(context, small);
    gemm(context.compute(), Op::plain, Op::plain, -1, outer, small, 1, product);
  }

  /// Forms V and Y in their places. The same sweep takes the rows `top` from the matrix.
  void multiply_adjoint(Range top, Range beside) {
    Queue& queue = context.compute();
    const GeneralBuffers& b = buffers_;
    const Range trailing{top.begin, matrix.rows};
    const Range down = grid.met(Course::down, trailing);
    fill_zero(queue, b.y.row_range(grid.met(Course::across, beside)));
    const auto gather = [&](Queue& q, Range /*rows*/, Range cols, AnyView block) {
      const Range across = grid.met(Course::across, cols);
      gemm(q, Op::adjoint, Op::plain, 1, block, b.v_down.row_range(down), 1, b.y.row_range(across), b.halves);
      for (const SharedRun& run : grid.runs(Course::down, top)) {
        copy_adjoint(q, block.row_range(run.first - down.begin), b.rows_across(across, run.second - top.begin));
      }
    };
    update({top.begin, top.end}, gather, 0.75 * work_share(matrix.cols, top, 3));
    sum_to_shares(Course::across, beside, b.y);

    const Range own_rows = grid.share(Course::down, trailing);
    const Range own_cols = grid.share(Course::across, beside);
    const Range place = next_columns()[0];
    correct(b.right(own_cols, held), b.left(own_rows, held), b.v_down.row_range(own_rows), b.y.row_range(own_cols));
    gemm(queue, Op::plain, Op::plain, 1, b.y.row_range(own_cols), b.t, 0, b.right(own_cols, place));
    join_shares(Course::across, beside, b.right.col_range(place));
    copy(queue, b.v_down.row_range(down), b.left(down, place));
  }

  /// The maker gets the adjoint of the rows `top` of Qᴴ·A.
  void collect_rows(Range top, Range beside) const {
    const GeneralBuffers& b = buffers_;
    const Range across = grid.met(Course::across, beside);
    const Range updates{0, next_columns()[0].end};
    for (const SharedRun& run : grid.runs(Course::down, top)) {
      gemm(context.compute(), Op::plain, Op::adjoint, -1, b.right(across, updates), b.left(run.first, updates), 1,
           b.rows_across(across, run.second - top.begin));
    }
    Shipment shipment;
    grid.collect(shipment, Course::across, beside, top, b.rows_across, maker(top), b.rows);
    shipment.exchange(context, context.compute(), "collect panel");
  }

  void hold_update(Range top, Range beside) {
    Queue& queue = context.compute();
    const GeneralBuffers& b = buffers_;
    const Range below{top.end, matrix.rows};
    const Range place = next_columns()[1];
    const Range before{0, place.begin};
    const AnyView u = b.right.col_range(place);
    const AnyView product = b.panel.row_range(grid.met(Course::down, below));
    fill_zero(queue, product);
    const auto multiply = [&](Queue& q, Range /*rows*/, Range cols, AnyView block) {
      gemm(q, Op::plain, Op::plain, 1, block, u.row_range(grid.met(Course::across, cols)), 1, product, b.halves);
    };
    matrix.sweep_stacked(context, {top.end, top.end}, Access::read, multiply, 0.25 * work_share(matrix.cols, top, 3));
    sum_to_shares(Course::down, below, b.panel);

    const Range own_rows = grid.share(Course::down, below);
    const Range own_cols = grid.share(Course::across, beside);
    correct(b.left(own_rows, before), b.right(own_cols, before), u.row_range(own_cols), b.panel.row_range(own_rows));
    gemm(queue, Op::plain, Op::plain, 1, b.panel.row_range(own_rows), b.t, 0, b.left(own_rows, place));
    join_shares(Course::down, below, b.left.col_range(place));
    held.end = place.end;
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
