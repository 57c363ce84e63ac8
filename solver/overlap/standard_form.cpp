// Variant 4 of Poulson, van de Geijn and Bennighof's two-sided triangular solve: it needs one block of L at a time,
// and one sweep for each, which also gathers the next block of columns.
#include "solver/overlap/standard_form.hpp"

#include "ooc/tiles/collectives.hpp"

#include "solver/load/entries.hpp"

namespace eigenstream {
namespace {

class StandardForm {
 public:
  StandardForm(Context& context, const OverlapFactor& factor, TiledMatrix& matrix, const OverlapBuffers& buffers)
      : context_(context), factor_(factor), matrix_(matrix), buffers_(buffers), n_(matrix.cols) {}

  /// Before the first step.
  void gather(Index column) const {
    sweep_and_gather(column, Access::read, 0,
                     [](Queue& /*queue*/, Range /*rows*/, Range /*cols*/, AnyView /*block*/) {});
  }

  void step(const ColumnBlock& block) const {
    const Range cols = block.cols;
    const Range below{cols.end, n_};
    const AnyView l = buffers_.factor.col_range({0, cols.size()});
    const AnyView w = buffers_.halfway.col_range({0, cols.size()});
    const AnyView panel = panel_at(cols.begin);
    fetch_factor(block, l.row_range(block.rows));

    Queue& queue = context_.compute();
    const AnyView diagonal = panel.row_range(cols);
    impose(queue, kernels::Pattern::hermitian, diagonal);
    solve_triangular(queue, Hand::right, Op::adjoint, l.row_range(cols), panel);
    solve_triangular(queue, Hand::left, Op::plain, l.row_range(cols), diagonal);
    impose(queue, kernels::Pattern::hermitian, diagonal);
    gemm(queue, Op::plain, Op::plain, -0.5, l.row_range(below), diagonal, 1, panel.row_range(below));
    copy(queue, panel.row_range(below), w.row_range(below));
    gemm(queue, Op::plain, Op::plain, -0.5, l.row_range(below), diagonal, 1, panel.row_range(below));

    const double share = static_cast<double>(cols.size()) / static_cast<double>(n_);
    sweep_and_gather(cols.end, Access::update, share, [&](Queue& q, Range rows, Range columns, AnyView a) {
      const auto part = [&](Range r, Range c) { return a(r - rows.begin, c - columns.begin); };
      const Range left = intersect(columns, {0, cols.begin});
      const Range here = intersect(columns, cols);
      const Range right = intersect(columns, below);
      const Range level = intersect(rows, cols);
      const Range lower = intersect(rows, below);
      const Range from_level = intersect(rows, {cols.begin, n_});
      copy_adjoint(q, panel(left, level - cols.begin), part(level, left));
      gemm(q, Op::plain, Op::adjoint, -1, l.row_range(lower), panel.row_range(left), 1, part(lower, left));
      copy(q, panel(from_level, here - cols.begin), part(from_level, here));
      gemm(q, Op::plain, Op::adjoint, -1, l.row_range(lower), w.row_range(right), 1, part(lower, right));
      gemm(q, Op::plain, Op::adjoint, -1, w.row_range(lower), l.row_range(right), 1, part(lower, right));
    });
  }

 private:
  /// All n rows of the block of columns that starts there. Above the diagonal they are the adjoint of its rows.
  AnyView panel_at(Index column) const {
    const Index width = factor_.width;
    return buffers_.panels.col_range(Range{0, std::min(width, n_ - column)} + column / width % 2 * width);
  }

  void fetch_factor(const ColumnBlock& block, AnyView to) const {
    if (block.tile) {
      context_.scheduler().run(
          {Task{{block.tile.use(Access::read)}, [&](Queue& queue) { copy(queue, block.tile.view(), to); }}},
          matrix_.tile_order());
    }
    broadcast(context_, context_.compute(), to, block.owner);
  }

  void sweep_and_gather(Index column, Access access, double share, const BlockWork& work) const {
    const AnyView next = panel_at(column);
    const Range wanted{column, column + next.cols};
    fill_zero(context_.compute(), next);
    const auto both = [&](Queue& queue, Range rows, Range cols, AnyView a) {
      work(queue, rows, cols, a);
      const Range left = intersect(cols, {0, column});
      const Range level = intersect(rows, wanted);
      const Range here = intersect(cols, wanted);
      const Range lower = intersect(rows, {column, n_});
      copy_adjoint(queue, a(level - rows.begin, left - cols.begin), next(left, level - column));
      copy(queue, a(lower - rows.begin, here - cols.begin), next(lower, here - column));
    };
    matrix_.sweep(context_, {}, access, both, share);
    if (!next.empty()) sum_over_workers(context_, next);
  }

  Context& context_;
  const OverlapFactor& factor_;
  TiledMatrix& matrix_;
  const OverlapBuffers& buffers_;
  Index n_;
};

/// From [X, A·X] to [B·X, A·X, X].
void extend_probes(const OverlapFactor& factor, AnyMatrix& probes) {
  const AnyConstView own = probes.view();
  AnyMatrix extended(own.rows, 3 * probe_count, own.type);
  convert(factor.probes.view().col_range(probe_block(1)), extended.view().col_range(probe_block(0)));
  convert(own.col_range(probe_block(1)), extended.view().col_range(probe_block(1)));
  convert(own.col_range(probe_block(0)), extended.view().col_range(probe_block(2)));
  probes = std::move(extended);
}

/// Mirrors the tiles on the diagonal, and measures the matrix.
Invariants measure_standard_form(Context& context, const TiledMatrix& matrix, const OverlapBuffers& buffers) {
  const Index width = buffers.factor.cols;
  const AnyView diagonal = buffers.halfway.col_range({0, 1});
  fill_zero(context.compute(), diagonal);
  buffers.squares.clear(context.compute());
  matrix.sweep(context, {}, Access::update, [&](Queue& queue, Range rows, Range cols, AnyView block) {
    const Index top = rows.begin == cols.begin ? cols.size() : 0;
    impose(queue, kernels::Pattern::hermitian, block.corner(top, top));
    copy_adjoint(queue, {block.data, 1, top, block.ld + 1, block.type}, diagonal.row_range(Range{0, top} + cols.begin));
    for (const Range some : split({0, block.cols}, width)) {
      buffers.squares.add(queue, block({0, top}, some));
      buffers.squares.add(queue, block({top, block.rows}, some), 2);
    }
  });
  long double trace = 0;
  long double squares = 0;
  for (const double entry : fetch_real_column(context, diagonal)) trace += entry;
  for (const double sum : buffers.squares.sums(context)) squares += sum;
  return {.trace = context.workers().sum(static_cast<double>(trace)),
          .frobenius = std::sqrt(context.workers().sum(static_cast<double>(squares)))};
}

/// With G = L⁻¹·B·X, Gᴴ·C·G is Xᴴ·A·X if both L and C are right. The entries of the difference estimate the Frobenius
/// norm of the error in A.
double reduction_error(Context& context, const OverlapFactor& factor, const TiledMatrix& matrix,
                       const OverlapBuffers& buffers, AnyConstView probes) {
  const AnyView x = buffers.probes.col_range(probe_block(0));
  const AnyView y = buffers.probes.col_range(probe_block(1));
  context.put(probes.col_range({probe_count, 3 * probe_count}), buffers.probes);
  gemm(context.compute(), Op::adjoint, Op::plain, 1, y, x, 0, buffers.gram);
  context.put(probes.col_range(probe_block(0)), x);
  factor.solve(context, Op::plain, x, buffers.panels);
  matrix.multiply(context, Op::plain, x, y);
  gemm(context.compute(), Op::adjoint, Op::plain, -1, x, y, 1, buffers.gram);
  double squares = 0;
  for (const double norm : buffers.squares.norms(context, buffers.gram)) squares += norm * norm;
  return context.workers().max(std::sqrt(squares) / probe_count);
}

}  // namespace

void reduce_to_standard_form(Solve& solve, const OverlapFactor& factor, TiledMatrix& matrix, Fingerprint& fingerprint) {
  Context& context = solve.context;
  const Allocated<OverlapBuffers> buffers(context, solve.problem, factor.width);
  AnyMatrix& probes = fingerprint.probes.right;
  Pencil& pencil = fingerprint.pencil;
  const Index start = solve.resumes(Phase::reduce_overlap) ? solve.start_column() : 0;
  if (start > 0) {
    solve.restore_trailing(matrix, {});
  } else {
    pencil.a_scale = fingerprint.invariants.scale;
    pencil.a_norm =
        buffers.estimate_norm(context, [&](AnyView x, AnyView y) { matrix.multiply(context, Op::plain, x, y); });
    if (!probes.empty()) extend_probes(factor, probes);
  }

  const StandardForm reduction(context, factor, matrix, buffers);
  reduction.gather(start);
  solve.begin_steps();
  for (const ColumnBlock& block : factor.columns.blocks()) {
    if (block.cols.begin < start) continue;
    reduction.step(block);
    solve.pause({Phase::reduce_overlap, block.cols.end, matrix.entries({}) * size_of(factor.type),
                 [&] { solve.save_trailing(matrix, {}); }});
  }

  const Invariants found = measure_standard_form(context, matrix, buffers);
  if (!probes.empty()) {
    const double error = reduction_error(context, factor, matrix, buffers, probes.view());
    note_error(pencil.error, error == 0 ? 0 : error / fingerprint.invariants.frobenius);
  }
  const double scale = pencil.c_scale = scale_for(found.frobenius, factor.type);
  if (scale != 1) {
    matrix.sweep(context, {}, Access::update, [&](Queue& queue, Range /*rows*/, Range /*cols*/, AnyView block) {
      copy(queue, block, block, scale);
    });
  }
  fingerprint.invariants = {scale * (pencil.a_scale / factor.scale), found.trace * scale, found.frobenius * scale};
}

}  // namespace eigenstream
