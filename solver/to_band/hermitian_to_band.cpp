// Stage 1 for a Hermitian matrix. With Q = I − V·T·Vᴴ from a panel, Qᴴ·A·Q = A − V·Wᴴ − W·Vᴴ, where Y = A·V and
// W = (Y − ½·V·Tᴴ·Vᴴ·Y)·T. So L = [V, W, ...], and R is L with each pair swapped.
#include "ooc/device/launch.hpp"
#include "ooc/tiles/collectives.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/band_kernels.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

/// A tile and its mirror image need V, Y and L both for its rows and for its columns.
struct HermitianBuffers : PanelBuffers {
  HermitianBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
      : PanelBuffers(layout, problem, blocking),
        left(layout.take(down, 2 * v.cols * blocking.panels_held, problem.type)),
        left_across(problem.workers == 1 ? left : layout.take(across, left.cols, problem.type)),
        right(layout.take(std::min(problem.n, std::max(blocking.tile, v.cols)), left.cols, problem.type)),
        v_across(problem.workers == 1 ? v : layout.take(across, v.cols, problem.type)),
        y(panel),
        y_across(problem.workers == 1 ? y
                 : grid.rows > 1      ? v
                                      : layout.take(across, v.cols, problem.type)),
        s(layout.take(v.cols, left.cols, problem.type)) {}

  AnyView left;
  AnyView left_across;
  AnyView right;  ///< some of its rows
  AnyView v_across;
  AnyView y;
  AnyView y_across;
  AnyView s;
};

class HermitianToBand final : public DenseToBand {
 public:
  HermitianToBand(const Solve& solve, TiledMatrix& dense, ColumnBlocks& band, Reflectors& reflectors)
      : DenseToBand(solve, dense, band),
        buffers_(context, solve.problem, solve.blocking()),
        reflectors_(reflectors),
        stair_(solve.problem.workers == 1 && buffers_.halves.empty() ? solve.blocking().block : 0) {}

  void reduce(Range cols) override {
    const Range below{cols.end, matrix.cols};
    take_panel(cols);
    if (makes(cols) && !below.empty()) {
      factor_wide_panel(context.compute(), buffers_.panel.row_range(below), buffers_.v.row_range(below), buffers_.t,
                        buffers_.work);
    }
    store_band(cols, buffers_.panel({cols.begin, below.end}, {0, cols.size()}));
    store_reflectors(reflectors_, cols, buffers_.v);
    if (below.empty()) return;
    deal_factors(cols, Course::down, below, buffers_.v, buffers_.v_down);
    spread(below, buffers_.v_down, buffers_.v_across);
    multiply_trailing(cols, below);
    hold_update(below);
  }

 private:
  const PanelBuffers& panel_buffers() const override { return buffers_; }

  /// From the shares in `down`, to all the workers that meet those rows in either way.
  void spread(Range rows, AnyView down, AnyView across) const {
    const PanelGrid::Spread shares = grid.in_shares(Course::down, rows, down);
    Shipment shipment;
    grid.move(shipment, shares, grid.where_met(Course::down, rows, down));
    grid.move(shipment, shares, grid.where_met(Course::across, rows, across));
    shipment.exchange(context, context.compute(), "spread panel");
  }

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
    if (held.empty()) return;
    if (stair_ == 0 || cols.size() < 2 * stair_)
      return subtract_held(queue, rows, buffers_.left_across(cols, held), block);
    // Mirroring a wide tile on the diagonal takes less time than updating its upper half.
    for (const Range some : split(cols, stair_)) {
      const Range lower{some.begin, rows.end};
      subtract_held(queue, lower, buffers_.left(some, held), block(lower - rows.begin, some - cols.begin));
    }
    impose(queue, kernels::Pattern::hermitian, block.corner(cols.size(), cols.size()));
  }

  /// Y = (A − L·Rᴴ)·V, in shares.
  void multiply_trailing(Range cols, Range below) {
    Queue& queue = context.compute();
    const HermitianBuffers& b = buffers_;
    fill_zero(queue, b.y.row_range(grid.met(Course::down, below)));
    if (b.y_across.data != b.y.data) fill_zero(queue, b.y_across.row_range(grid.met(Course::across, below)));
    const auto multiply = [&](Queue& q, Range rows, Range columns, AnyView block) {
      const Range down = grid.met(Course::down, rows);
      const Range across = grid.met(Course::across, columns);
      const Range mirrored = grid.met(Course::down, {std::max(rows.begin, columns.end), rows.end});
      gemm(q, Op::plain, Op::plain, 1, block, b.v_across.row_range(across), 1, b.y.row_range(down), b.halves);
      gemm(q, Op::adjoint, Op::plain, 1, block.row_range(mirrored - down.begin), b.v_down.row_range(mirrored), 1,
           b.y_across.row_range(across), b.halves);
    };
    update({cols.end, cols.end}, multiply, work_share(matrix.cols, cols, 3));

    const PanelGrid::Spread shares = grid.in_shares(Course::down, below, b.y);
    Shipment shipment;
    grid.move(shipment, grid.where_met(Course::down, below, b.y), shares, true);
    grid.move(shipment, grid.where_met(Course::across, below, b.y_across), shares, true);
    shipment.exchange(context, queue, "sum to shares");

    const Range own = grid.share(Course::down, below);
    const AnyView s = b.s.col_range(held);
    gemm(queue, Op::adjoint, Op::plain, 1, b.v_down.row_range(own), b.left(own, held), 0, s);
    sum_over_workers(context, s);
    subtract_held(queue, own, s, b.y.row_range(own));
  }

  void hold_update(Range rows) {
    Queue& queue = context.compute();
    const HermitianBuffers& b = buffers_;
    const Range own = grid.share(Course::down, rows);
    const AnyView v = b.v_down.row_range(own);
    const AnyView y = b.y.row_range(own);
    const AnyView vy = b.s.col_range({0, width});
    const AnyView m = b.s.col_range({width, 2 * width});
    const auto [for_v, for_w] = next_columns();
    gemm(queue, Op::adjoint, Op::plain, 1, v, y, 0, vy);
    sum_over_workers(context, vy);
    gemm(queue, Op::adjoint, Op::plain, 1, b.t, vy, 0, m);
    gemm(queue, Op::plain, Op::plain, -0.5, v, m, 1, y);
    gemm(queue, Op::plain, Op::plain, 1, y, b.t, 0, b.left(own, for_w));
    spread(rows, b.left.col_range(for_w), b.left_across.col_range(for_w));

    const Range down = grid.met(Course::down, rows);
    const Range across = grid.met(Course::across, rows);
    copy(queue, b.v_down.row_range(down), b.left(down, for_v));
    if (b.left_across.data != b.left.data) copy(queue, b.v_across.row_range(across), b.left_across(across, for_v));
    held.end = for_w.end;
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
