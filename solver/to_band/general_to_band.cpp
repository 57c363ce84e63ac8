// Stage 1 for an SVD. With Q = I − V·T·Vᴴ from a panel of columns and P = I − U·S·Uᴴ from the rows beside it,
// Qᴴ·A·P = A − V·Yᴴ − X·Uᴴ, where Y = Aᴴ·V·T and X = (A − V·Yᴴ)·U·S.
#include "ooc/tiles/transfer.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

struct GeneralBuffers {
  GeneralBuffers(Layout& layout, Index rows, Index cols, Index width, ScalarType type)
      : left(layout.take(rows, 2 * width, type)),
        right(layout.take(cols, 2 * width, type)),
        panel(layout.take(rows, width, type)),
        v(layout.take(rows, width, type)),
        gathered(layout.take(cols, 2 * width, type)),
        t(layout.take(width, width, type)),
        small(layout.take(width, width, type)),
        work(layout.take_bytes(panel_work_bytes(rows, width, type))) {}

  AnyView left;   ///< [V, X] of the update that the strips have not had yet
  AnyView right;  ///< [Y, U]
  AnyView panel;  ///< and then A·U
  AnyView v;
  AnyView gathered;  ///< [Aᴴ·V, the adjoint of the panel's rows]
  AnyView t;         ///< and then S
  AnyView small;
  std::span<std::byte> work;
};

class GeneralToBand final : public DenseToBand {
 public:
  GeneralToBand(Context& engine, TiledMatrix& dense, ColumnBlocks& result, Reflectors& left, Reflectors& right,
                ScalarType type)
      : DenseToBand(engine, dense, result, right.shape.shift),
        buffers_(engine, dense.rows, dense.cols, width, type),
        left_(left),
        right_(right) {}

  void step() override {
    const Range cols{column, std::min(column + width, matrix.cols)};
    const Range beside{cols.end, matrix.cols};
    const AnyView rows_adjoint = buffers_.gathered.col_range(second());
    factor_columns(cols);
    copy_adjoint(context.compute(), buffers_.panel(cols, {0, cols.size()}), rows_adjoint(cols, {0, cols.size()}));
    if (!beside.empty()) {
      gather_rows(cols, beside);
      factor(rows_adjoint.row_range(beside), buffers_.right(beside, second()), buffers_.t, buffers_.work);
      store_reflectors(right_, cols, buffers_.right.col_range(second()), buffers_.t);
    }
    store_band(cols, rows_adjoint({cols.begin, matrix.cols}, {0, cols.size()}));
    if (!beside.empty()) form_pending(cols, beside);
    column = cols.end;
  }

 private:
  Range first() const { return {0, width}; }
  Range second() const { return {width, 2 * width}; }

  void apply_pending(Queue& queue, Range rows, Range cols, AnyView block) const override {
    gemm(queue, Op::plain, Op::adjoint, -1, buffers_.left.row_range(rows), buffers_.right.row_range(cols), 1, block);
  }

  void factor_columns(Range cols) {
    const Range rows{cols.begin, matrix.rows};
    const Range local{0, cols.size()};
    const AnyView panel = buffers_.panel(rows, local);
    matrix.gather_columns(context, cols, panel);
    matrix.drop_before(cols.end);
    if (pending && context.workers().rank() == 0) apply_pending(context.compute(), rows, cols, panel);
    factor(panel, buffers_.v(rows, local), buffers_.t(local, local), buffers_.work);
    store_reflectors(left_, cols, buffers_.v, buffers_.t);
  }

  /// Forms Y, and the adjoint of the rows `top` of Qᴴ·A.
  void gather_rows(Range top, Range beside) const {
    Queue& queue = context.compute();
    const AnyView gathered = buffers_.gathered;
    fill_zero(queue, gathered.row_range(beside));
    const auto gather = [&](Queue& q, Range rows, Range cols, AnyView block) {
      gemm(q, Op::adjoint, Op::plain, 1, block, buffers_.v.row_range(rows), 1, gathered(cols, first()));
      const Range shared = intersect(rows, top);
      if (shared.empty()) return;
      copy_adjoint(q, block.row_range(shared - rows.begin), gathered(cols, shared + (width - top.begin)));
    };
    update({top.begin, top.end}, gather, 0.75 * work_share(matrix.cols, top, 3));
    sum_over_workers(context, gathered.row_range(beside));

    const AnyView y = buffers_.right(beside, first());
    gemm(queue, Op::plain, Op::plain, 1, gathered(beside, first()), buffers_.t, 0, y);
    gemm(queue, Op::plain, Op::adjoint, -1, y, buffers_.v.row_range(top), 1, gathered(beside, second()));
  }

  void form_pending(Range top, Range beside) {
    Queue& queue = context.compute();
    const Range below{top.end, matrix.rows};
    const AnyView u = buffers_.right.col_range(second());
    const AnyView v = buffers_.v.row_range(below);
    const AnyView product = buffers_.panel.row_range(below);
    fill_zero(queue, product);
    const auto multiply = [&](Queue& q, Range rows, Range cols, AnyView block) {
      matrix.add_product(q, Op::plain, rows, cols, block, u, buffers_.panel);
    };
    matrix.sweep(context, {top.end, top.end}, Access::read, multiply, 0.25 * work_share(matrix.cols, top, 3));
    sum_over_workers(context, product);

    gemm(queue, Op::adjoint, Op::plain, 1, buffers_.right(beside, first()), u.row_range(beside), 0, buffers_.small);
    gemm(queue, Op::plain, Op::plain, -1, v, buffers_.small, 1, product);
    gemm(queue, Op::plain, Op::plain, 1, product, buffers_.t, 0, buffers_.left(below, second()));
    copy(queue, v, buffers_.left(below, first()));
    pending = true;
  }

  Allocated<GeneralBuffers> buffers_;
  Reflectors& left_;
  Reflectors& right_;
};

}  // namespace

std::unique_ptr<DenseToBand> reduce_general(Context& context, TiledMatrix& matrix, ColumnBlocks& band, Reflectors& left,
                                            Reflectors& right, ScalarType type) {
  return std::make_unique<GeneralToBand>(context, matrix, band, left, right, type);
}

Index general_reduction_bytes(const ProblemSize& problem, Index width) {
  return measure<GeneralBuffers>(problem.long_side, problem.n, width, problem.type);
}

}  // namespace eigenstream
