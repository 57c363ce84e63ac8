// Stage 1 for a Hermitian matrix.
#include "ooc/tiles/transfer.hpp"
#include "solver/panel/panel.hpp"
#include "solver/to_band/dense_to_band.hpp"

namespace eigenstream {
namespace {

/// On an H100 an update of depth 128 runs at 29 TFLOP/s and one of depth 256 at 47; deeper ones gain little.
constexpr Index widest_merged_update = 256;

struct HermitianBuffers {
  HermitianBuffers(Layout& layout, Index n, Index width, ScalarType type)
      : update(layout.take(n, (width <= widest_merged_update ? 3 : 2) * width, type)),
        v(layout.take(n, width, type)),
        y(layout.take(n, width, type)),
        t(layout.take(width, width, type)),
        s(layout.take(width, width, type)),
        m(layout.take(width, width, type)),
        work(layout.take_bytes(panel_work_bytes(n, width, type))) {}

  /// [V, W] of the update that the strips have not had yet. A narrow band has [V, W, V], which makes the update one
  /// product of twice the depth and so halves its memory traffic.
  AnyView update;
  AnyView v;
  AnyView y;  ///< the panel, and then A·V
  AnyView t;
  AnyView s;
  AnyView m;
  std::span<std::byte> work;
};

class HermitianToBand final : public DenseToBand {
 public:
  HermitianToBand(Context& engine, TiledMatrix& dense, ColumnBlocks& result, Reflectors& reflectors, ScalarType type)
      : DenseToBand(engine, dense, result, reflectors.shape.shift),
        buffers_(engine, dense.cols, width, type),
        reflectors_(reflectors) {}

  void step() override {
    const Index n = matrix.cols;
    const Range cols{column, std::min(column + width, n)};
    const Range below{cols.end, n};
    const AnyView panel = buffers_.y({cols.begin, n}, {0, cols.size()});
    matrix.gather_columns(context, cols, panel);
    matrix.drop_before(cols.end);
    if (pending && context.workers().rank() == 0) apply_pending(context.compute(), {cols.begin, n}, cols, panel);

    if (!below.empty()) factor(buffers_.y.row_range(below), buffers_.v.row_range(below), buffers_.t, buffers_.work);
    store_band(cols, panel);
    store_reflectors(reflectors_, cols, buffers_.v, buffers_.t);
    if (!below.empty()) {
      multiply_trailing(cols);
      form_pending(below);
    }
    column = cols.end;
  }

 private:
  void apply_pending(Queue& queue, Range rows, Range cols, AnyView block) const override {
    const auto subtract = [&](Range left, Range right) {
      gemm(queue, Op::plain, Op::adjoint, -1, buffers_.update(rows, left), buffers_.update(cols, right), 1, block);
    };
    if (buffers_.update.cols == 3 * width) {
      subtract({0, 2 * width}, {width, 3 * width});
    } else {
      subtract({0, width}, {width, 2 * width});
      subtract({width, 2 * width}, {0, width});
    }
  }

  void multiply_trailing(Range cols) const {
    const AnyView y = buffers_.y.row_range({cols.end, matrix.cols});
    fill_zero(context.compute(), y);
    const auto multiply = [&](Queue& queue, Range rows, Range columns, AnyView block) {
      add_hermitian_product(queue, rows, columns, block, buffers_.v, buffers_.y);
    };
    update({cols.end, cols.end}, multiply, work_share(matrix.cols, cols, 3));
    sum_over_workers(context, y);
  }

  /// W = (Y − ½·V·Tᴴ·Vᴴ·Y)·T, where Y = A·V.
  void form_pending(Range rows) {
    Queue& queue = context.compute();
    const AnyView v = buffers_.v.row_range(rows);
    const AnyView y = buffers_.y.row_range(rows);
    gemm(queue, Op::adjoint, Op::plain, 1, v, y, 0, buffers_.s);
    gemm(queue, Op::adjoint, Op::plain, 1, buffers_.t, buffers_.s, 0, buffers_.m);
    gemm(queue, Op::plain, Op::plain, -0.5, v, buffers_.m, 1, y);
    gemm(queue, Op::plain, Op::plain, 1, y, buffers_.t, 0, buffers_.update(rows, {width, 2 * width}));
    for (Index first = 0; first < buffers_.update.cols; first += 2 * width) {
      copy(queue, v, buffers_.update(rows, {first, first + width}));
    }
    pending = true;
  }

  Allocated<HermitianBuffers> buffers_;
  Reflectors& reflectors_;
};

}  // namespace

std::unique_ptr<DenseToBand> reduce_hermitian(Context& context, TiledMatrix& matrix, ColumnBlocks& band,
                                              Reflectors& reflectors, ScalarType type) {
  return std::make_unique<HermitianToBand>(context, matrix, band, reflectors, type);
}

Index hermitian_reduction_bytes(const ProblemSize& problem, Index width) {
  return measure<HermitianBuffers>(problem.n, width, problem.type);
}

}  // namespace eigenstream
