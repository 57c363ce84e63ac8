// Stage 1 for a Hermitian matrix. With Q = I − V·T·Vᴴ from a panel, Qᴴ·A·Q = A − V·Wᴴ − W·Vᴴ, where Y = A·V and
// W = (Y − ½·V·Tᴴ·Vᴴ·Y)·T. So L = [V, W, ...], and R is L with each pair swapped.
#include "ooc/device/launch.hpp"
#include "solver/to_band/band_kernels.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

/// A tile and its mirror image need V, Y and L both for its rows and for its columns.
struct HermitianBuffers : PanelBuffers {
  HermitianBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
      : PanelBuffers(layout, problem, blocking),
        left_across(grid.rows == 1 ? left : layout.take(across, left.cols, problem.type)),
        right(layout.take(std::min(problem.n, std::max(blocking.tile, v.cols)), 2 * v.cols * blocking.panels_held,
                          problem.type)),
        panel_right(blocking.look_ahead ? layout.take(v.cols, right.cols, problem.type) : right),
        v_across(grid.rows == 1 ? v : layout.take(across, v.cols, problem.type)),
        product_across(grid.rows == 1 ? product : layout.take(across, v.cols, problem.type)),
        s(layout.take(v.cols, left.cols, problem.type)) {}

  AnyView left_across;
  AnyView right;        ///< some rows of one batch
  AnyView panel_right;  ///< the same for work on panels
  AnyView v_across;
  AnyView product_across;
  AnyView s;  ///< Vᴴ·L
};

class HermitianToBand final : public DenseToBand {
 public:
  HermitianToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band, Reflectors& reflectors)
      : DenseToBand(solve, dense, band),
        buffers_(context, solve.problem, solve.blocking()),
        reflectors_(reflectors),
        stair_(solve.problem.workers == 1 && buffers_.halves.empty() ? solve.blocking().block : 0) {}

 private:
  const PanelBuffers& panel_buffers() const override { return buffers_; }

  bool factor_and_multiply(Range cols) override {
    const HermitianBuffers& b = buffers_;
    const Range below{cols.end, matrix.cols};
    const PanelQr qr = panel_qr(cols, Course::down, below);
    const AnyView panel = b.panel.col_range({0, cols.size()});
    const AnyView head = qr.head(panel, cols.size());
    Shipment shipment;
    grid.collect(shipment, Course::down, cols, cols, panel, grid.whole_on(qr.root, cols, head));
    grid.collect(shipment, Course::down, below, cols, panel, grid.in_shares(Course::down, below, panel));
    shipment.exchange(context, panels, "share panel");
    if (below.empty()) {
      store_band(cols, qr.root, head);
      return false;
    }
    qr.factor(panel, b.v, b.t);
    spread(below, b.v, b.v_across);

    const auto add_product = [&](Queue& queue, Range rows, Range columns, AnyView block) {
      grid.add_mirrored_product(queue, rows, columns, block, {b.v, b.v_across}, {b.product, b.product_across},
                                b.halves);
    };
    const Range across = right_course == Course::down ? Range{} : grid.met(Course::across, below);
    multiply({cols.end, cols.end},
             {b.product.row_range(grid.met(Course::down, below)), b.product_across.row_range(across)}, add_product,
             work_share(matrix.cols, cols, 3), [&] {
               project_on_held(below);
               store_band(cols, qr.root, head);
               store_reflectors(reflectors_, cols, qr, b.v);
             });
    return true;
  }

  void project_on_held(Range rows) const {
    const HermitianBuffers& b = buffers_;
    const Index count = for_each_batch([&](const Batch& batch, Range place) {
      const Range own = lacking(batch, Course::down, grid.share(Course::down, rows));
      gemm(panels, Op::adjoint, Op::plain, 1, b.v.row_range(own), b.left(own, batch.columns), 0, b.s.col_range(place));
    });
    sum_over_workers(context, panels, b.s.col_range({0, count}));
  }

  void hold_update(Range cols) override {
    const HermitianBuffers& b = buffers_;
    const Range rows{cols.end, matrix.cols};
    const PanelGrid::Spread shares = grid.in_shares(Course::down, rows, b.product);
    Shipment shipment;
    grid.move(shipment, grid.where_met(Course::down, rows, b.product), shares, true);
    if (right_course == Course::across)
      grid.move(shipment, grid.where_met(Course::across, rows, b.product_across), shares, true);
    shipment.exchange(context, panels, "sum to shares");

    // Y = (A − L·Rᴴ)·V
    const Range own = grid.share(Course::down, rows);
    for_each_batch([&](const Batch& batch, Range place) {
      const Range some = lacking(batch, Course::down, own);
      subtract(panels, batch.columns, some, b.s.col_range(place), b.product.row_range(some));
    });

    const AnyView v = b.v.row_range(own);
    const AnyView y = b.product.row_range(own);
    const AnyView vy = b.s.col_range({0, width});
    const AnyView m = b.s.col_range({width, 2 * width});
    const Range for_v = next_columns();
    const Range for_w = for_v + width;
    gemm(panels, Op::adjoint, Op::plain, 1, v, y, 0, vy);
    sum_over_workers(context, panels, vy);
    gemm(panels, Op::adjoint, Op::plain, 1, b.t, vy, 0, m);
    gemm(panels, Op::plain, Op::plain, -0.5, v, m, 1, y);
    gemm(panels, Op::plain, Op::plain, 1, y, b.t, 0, b.left(own, for_w));
    spread(rows, b.left.col_range(for_w), b.left_across.col_range(for_w));

    const Range down = grid.met(Course::down, rows);
    const Range across = grid.met(Course::across, rows);
    copy(panels, b.v.row_range(down), b.left(down, for_v));
    if (right_course == Course::across) copy(panels, b.v_across.row_range(across), b.left_across(across, for_v));
    hold_panels(2);
  }

  void spread(Range rows, AnyView down, AnyView across) const {
    Shipment shipment;
    grid.spread(shipment, rows, down, down, across);
    shipment.exchange(context, panels, "spread panel");
  }

  /// block −= L(rows, columns)·Cᴴ, where C is `swapped` with each pair of panels swapped back.
  void subtract(Queue& queue, Range columns, Range rows, AnyConstView swapped, AnyView block) const {
    if (block.empty()) return;
    const AnyView right =
        (&queue == &panels ? buffers_.panel_right : buffers_.right).corner(swapped.rows, swapped.cols);
    dispatch(block.type, [&]<Scalar T>() {
      launch(queue, {right.rows, width, right.cols / (2 * width)},
             kernels::SwapPanels<T>{swapped.as<T>(), right.as<T>(), width});
    });
    gemm(queue, Op::plain, Op::adjoint, -1, buffers_.left(rows, columns), right, 1, block, halves_for(queue));
  }

  void apply(Queue& queue, Range columns, Range rows, Range cols, AnyView block) const override {
    if (stair_ == 0 || cols.size() < 2 * stair_)
      return subtract(queue, columns, rows, buffers_.left_across(cols, columns), block);
    // Mirroring a wide tile on the diagonal takes less time than updating its upper half.
    for (const Range some : split(cols, stair_)) {
      const Range lower{some.begin, rows.end};
      subtract(queue, columns, lower, buffers_.left(some, columns), block(lower - rows.begin, some - cols.begin));
    }
    impose(queue, kernels::Pattern::hermitian, block.corner(cols.size(), cols.size()));
  }

  Allocated<HermitianBuffers> buffers_;
  Reflectors& reflectors_;
  /// The columns that one product updates, or 0 for all: then a block may not start on the diagonal, or each product
  /// would split its operands again.
  Index stair_;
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
