// Stage 1 for an SVD. With Q = I − V·T·Vᴴ from a panel of columns and P = I − U·S·Uᴴ from the rows beside it,
// Qᴴ·A·P = A − V·Yᴴ − X·Uᴴ, where Y = Aᴴ·V·T and X = (A − V·Yᴴ)·U·S. So L = [V, X, ...] and
// R = [Y, U, ...].
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

/// Once the columns' reflectors are stored, `t` takes S.
struct GeneralBuffers : PanelBuffers {
  GeneralBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
      : PanelBuffers(layout, problem, blocking),
        right(layout.take(across, left.cols, problem.type)),
        y(layout.take(across, v.cols, problem.type)),
        rows(layout.take(across, v.cols, problem.type)),
        small(layout.take(left.cols, v.cols, problem.type)) {}

  AnyView right;
  AnyView y;      ///< Aᴴ·V
  AnyView rows;   ///< the adjoint of the panel's rows
  AnyView small;  ///< Lᴴ·V or Rᴴ·U
};

class GeneralToBand final : public DenseToBand {
 public:
  GeneralToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band, BySide<Reflectors>& reflectors)
      : DenseToBand(solve, dense, band), buffers_(context, solve.problem, solve.blocking()), reflectors_(reflectors) {}

 private:
  const PanelBuffers& panel_buffers() const override { return buffers_; }

  void apply(Queue& queue, Range columns, Range rows, Range cols, AnyView block) const override {
    gemm(queue, Op::plain, Op::adjoint, -1, buffers_.left(rows, columns), buffers_.right(cols, columns), 1, block,
         halves_for(queue));
  }

  bool factor_and_multiply(Range cols) override {
    const GeneralBuffers& b = buffers_;
    const Range local{0, cols.size()};
    const Range beside{cols.end, matrix.cols};
    const PanelQr qr = panel_qr(cols, Course::down, {cols.begin, matrix.rows});
    const PanelQr lq = panel_qr(cols, Course::across, beside);
    const AnyView head = lq.head(b.rows.col_range(local), cols.size());
    factor(qr, cols, b.panel.col_range(local), b.v.col_range(local));
    if (qr.root == context.workers().rank())
      copy_adjoint(panels, qr.head(b.panel.col_range(local), 0), head.row_range(local));
    if (beside.empty()) {
      store_reflectors(reflectors_.left, cols, qr, b.v);
      store_band(cols, lq.root, head);
      return false;
    }
    multiply_adjoint(cols, qr);
    update_beside({cols.end, cols.end});
    hold_first_half(cols, qr.rows);

    const AnyView u = b.right.col_range(next_columns());
    factor(lq, cols, b.rows, u);
    const AnyView product = b.product.row_range(grid.met(Course::down, {cols.end, matrix.rows}));
    const auto add_product = [&](Queue& queue, Range /*rows*/, Range columns, AnyView block) {
      gemm(queue, Op::plain, Op::plain, 1, block, u.row_range(grid.met(Course::across, columns)), 1, product, b.halves);
    };
    multiply({cols.end, cols.end}, {product}, add_product, 0.25 * work_share(matrix.cols, cols, 3), [&] {
      project_on_held(Course::across, beside, u);
      store_band(cols, lq.root, head);
      store_reflectors(reflectors_.right, cols, lq, u);
    });
    return true;
  }

  /// From the parts of the panel that the workers have cut out of their tiles, to V where they meet its rows.
  void factor(const PanelQr& qr, Range cols, AnyView panel, AnyView v) const {
    Shipment shipment;
    grid.collect(shipment, qr.course, qr.rows, cols, panel, grid.in_shares(qr.course, qr.rows, panel));
    shipment.exchange(context, panels, "share panel");
    qr.factor(panel, v, buffers_.t.corner(v.cols, v.cols));
    join_shares(qr.course, qr.rows, v);
  }

  void join_shares(Course course, Range rows, AnyView storage) const {
    Shipment shipment;
    grid.move(shipment, grid.in_shares(course, rows, storage), grid.where_met(course, rows, storage));
    shipment.exchange(context, panels, "join shares");
  }

  /// L or R, whichever has its rows along the course, and the worker's share of those that a batch applies to.
  AnyView factor_along(Course course) const { return course == Course::down ? buffers_.left : buffers_.right; }
  Range share_in(const Batch& batch, Course course, Range rows) const {
    return course == Course::down ? grid.share(course, rows) : lacking(batch, course, grid.share(course, rows));
  }

  void project_on_held(Course course, Range rows, AnyConstView x) const {
    const Index count = for_each_batch([&](const Batch& batch, Range place) {
      const Range own = share_in(batch, course, rows);
      gemm(panels, Op::adjoint, Op::plain, 1, factor_along(course)(own, batch.columns), x.row_range(own), 0,
           buffers_.small.row_range(place));
    });
    sum_over_workers(context, panels, buffers_.small.row_range({0, count}));
  }

  /// Sums the workers' parts of a product and corrects it. Times `t`, it becomes the next columns of L or R.
  void finish_product(Course course, Range rows, AnyView product) const {
    Shipment shipment;
    grid.move(shipment, grid.where_met(course, rows, product), grid.in_shares(course, rows, product), true);
    shipment.exchange(context, panels, "sum to shares");
    for_each_batch([&](const Batch& batch, Range place) {
      const Range own = share_in(batch, course, rows);
      gemm(panels, Op::plain, Op::plain, -1, factor_along(course)(own, batch.columns), buffers_.small.row_range(place),
           1, product.row_range(own));
    });
    const Range own = grid.share(course, rows);
    const AnyView next = factor_along(course).col_range(next_columns());
    gemm(panels, Op::plain, Op::plain, 1, product.row_range(own), buffers_.t, 0, next.row_range(own));
    join_shares(course, rows, next);
  }

  /// Aᴴ·V. The same sweep takes the rows `top` from the matrix.
  void multiply_adjoint(Range top, const PanelQr& qr) {
    const GeneralBuffers& b = buffers_;
    const Range down = grid.met(Course::down, qr.rows);
    const auto gather = [&](Queue& queue, Range /*rows*/, Range cols, AnyView block) {
      const Range across = grid.met(Course::across, cols);
      gemm(queue, Op::adjoint, Op::plain, 1, block, b.v.row_range(down), 1, b.y.row_range(across), b.halves);
      for (const SharedRun& run : grid.runs(Course::down, top)) {
        copy_adjoint(queue, block.row_range(run.first - down.begin), b.rows(across, run.second - top.begin));
      }
    };
    multiply({top.begin, top.end}, {b.y.row_range(grid.met(Course::across, {top.end, matrix.cols}))}, gather,
             0.75 * work_share(matrix.cols, top, 3), [&] {
               project_on_held(Course::down, qr.rows, b.v);
               store_reflectors(reflectors_.left, top, qr, b.v);
             });
  }

  /// Holds V and Y, and makes the rows `top` those of Qᴴ·A.
  void hold_first_half(Range top, Range trailing) {
    const GeneralBuffers& b = buffers_;
    const Range beside{top.end, matrix.cols};
    const Range down = grid.met(Course::down, trailing);
    finish_product(Course::across, beside, b.y);
    copy(panels, b.v.row_range(down), b.left(down, next_columns()));
    hold_panels(1);
    for_each_batch([&](const Batch& batch, Range /*place*/) {
      const Range across = lacking(batch, Course::across, grid.met(Course::across, beside));
      for (const SharedRun& run : grid.runs(Course::down, top)) {
        gemm(panels, Op::plain, Op::adjoint, -1, b.right(across, batch.columns), b.left(run.first, batch.columns), 1,
             b.rows(across, run.second - top.begin));
      }
    });
  }

  void hold_update(Range cols) override {
    finish_product(Course::down, {cols.end, matrix.rows}, buffers_.product);
    hold_panels(1);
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
