// Variant 4 of Poulson, van de Geijn and Bennighof's two-sided triangular solve: it needs one block of L at a time,
// and one sweep for each, which also cuts out the next panel.
//
// A panel has all n rows of its block of columns. Those above the diagonal are the adjoint of a block of the matrix's
// rows, so they go across the grid. All work on a panel is done in the workers' shares of it.
#include "solver/overlap/standard_form.hpp"

#include "ooc/tiles/collectives.hpp"
#include "solver/load/entries.hpp"

namespace eigenstream {
namespace {

class StandardForm {
 public:
  StandardForm(const Solve& solve, const OverlapFactor& factor, TiledMatrix& matrix, const OverlapBuffers& buffers)
      : context_(solve.context),
        factor_(factor),
        matrix_(matrix),
        buffers_(buffers),
        grid_(solve.problem.workers, context_.workers().rank(), solve.blocking().tile),
        n_(matrix.cols) {}

  /// Before the first step.
  void start(Index column) const {
    sweep_and_prepare(column, Access::read, 0,
                      [](Queue& /*queue*/, Range /*rows*/, Range /*cols*/, AnyView /*block*/) {});
  }

  void step(const ColumnBlock& block) const {
    transform_panel(block);
    const double share = static_cast<double>(block.cols.size()) / static_cast<double>(n_);
    sweep_and_prepare(block.cols.end, Access::update, share, [&](Queue& queue, Range rows, Range cols, AnyView a) {
      update(queue, block.cols, rows, cols, a);
    });
  }

 private:
  AnyView new_diagonal(Index width) const { return buffers_.diagonals({0, width}, {width, 2 * width}); }

  /// Gives each worker the rows that it meets of L and of `halfway`. That is the panel times L₁₁⁻ᴴ, and below the
  /// diagonal also less ½·L₂₁·C₁₁, where C₁₁ is the new block on the diagonal.
  void transform_panel(const ColumnBlock& block) const {
    const OverlapBuffers& b = buffers_;
    const Range cols = block.cols;
    const Range above{0, cols.begin};
    const Range below{cols.end, n_};
    const Range all{0, cols.size()};
    const AnyView down = b.panel.down.col_range(all);
    const AnyView across = b.panel.across.col_range(all);
    const AnyView l11 = b.diagonals(all, all);
    const AnyView c11 = new_diagonal(all.end);
    Queue& queue = context_.compute();
    Shipment sharing;
    grid_.collect(sharing, Course::across, above, cols, across, grid_.in_shares(Course::across, above, across));
    grid_.collect(sharing, Course::down, cols, cols, down, grid_.whole_on(block.owner, cols, c11));
    grid_.collect(sharing, Course::down, below, cols, down, grid_.in_shares(Course::down, below, down));
    sharing.exchange(context_, queue, "share panel");

    if (block.tile) {
      impose(queue, kernels::Pattern::hermitian, c11);
      solve_triangular(queue, Hand::right, Op::adjoint, l11, c11);
      solve_triangular(queue, Hand::left, Op::plain, l11, c11);
      impose(queue, kernels::Pattern::hermitian, c11);
    }
    broadcast(context_, queue, b.diagonals.corner(all.end, 2 * all.end), block.owner);
    const Range own = grid_.share(Course::down, below);
    solve_triangular(queue, Hand::right, Op::adjoint, l11, across.row_range(grid_.share(Course::across, above)));
    solve_triangular(queue, Hand::right, Op::adjoint, l11, down.row_range(own));
    gemm(queue, Op::plain, Op::plain, -0.5, b.next_factor(own, all), c11, 1, down.row_range(own));

    Shipment spreading;
    grid_.move(spreading, grid_.in_shares(Course::across, above, across),
               grid_.where_met(Course::across, above, b.halfway.across.col_range(all)));
    grid_.spread(spreading, below, down, b.halfway.down.col_range(all), b.halfway.across.col_range(all));
    grid_.spread(spreading, below, b.next_factor.col_range(all), b.factor.down.col_range(all),
                 b.factor.across.col_range(all));
    spreading.exchange(context_, queue, "spread panel");
  }

  /// One strip's part in the step for the columns `panel`.
  void update(Queue& queue, Range panel, Range rows, Range cols, AnyView a) const {
    const OverlapBuffers& b = buffers_;
    const Range all{0, panel.size()};
    const Range left = intersect(cols, {0, panel.begin});
    const Range here = intersect(cols, panel);
    const Range right = intersect(cols, {panel.end, n_});
    const Index top = grid_.met(Course::down, rows).begin;
    const Range lower = grid_.met(Course::down, intersect(rows, {panel.end, n_}));
    const auto part = [&](Range places, Range some) { return a(places - top, some - cols.begin); };
    const auto across = [&](const MetRows& x, Range some) { return x.across(grid_.met(Course::across, some), all); };
    const AnyView c11 = new_diagonal(all.end).col_range(here - panel.begin);
    const AnyView l = b.factor.down(lower, all);
    const AnyView w = b.halfway.down(lower, all);
    for (const SharedRun& level : grid_.runs(Course::down, intersect(rows, panel))) {
      copy_adjoint(queue, across(b.halfway, left).col_range(level.second - panel.begin), part(level.first, left));
      copy(queue, c11.row_range(level.second - panel.begin), part(level.first, here));
    }
    gemm(queue, Op::plain, Op::adjoint, -1, l, across(b.halfway, left), 1, part(lower, left));
    copy(queue, w.col_range(here - panel.begin), part(lower, here));
    gemm(queue, Op::plain, Op::plain, -0.5, l, c11, 1, part(lower, here));
    gemm(queue, Op::plain, Op::adjoint, -1, l, across(b.halfway, right), 1, part(lower, right));
    gemm(queue, Op::plain, Op::adjoint, -1, w, across(b.factor, right), 1, part(lower, right));
  }

  /// The sweep also cuts out the panel that starts at `column`, and that panel's block of L is shared out beside it.
  void sweep_and_prepare(Index column, Access access, double share, const BlockWork& work) const {
    const MetRows& panel = buffers_.panel;
    const Range wanted{column, std::min(n_, column + factor_.width)};
    Queue& network = context_.device().queue(Lane::network);
    fill_zero(context_.compute(), panel.down.row_range(grid_.met(Course::down, wanted)));
    network.wait(context_.compute().record());
    const auto both = [&](Queue& queue, Range rows, Range cols, AnyView a) {
      work(queue, rows, cols, a);
      const Range left = intersect(cols, {0, column});
      const Range here = intersect(cols, wanted);
      const Index top = grid_.met(Course::down, rows).begin;
      const Range lower = grid_.met(Course::down, intersect(rows, {column, n_}));
      for (const SharedRun& level : grid_.runs(Course::down, intersect(rows, wanted))) {
        copy_adjoint(queue, a(level.first - top, left - cols.begin),
                     panel.across(grid_.met(Course::across, left), level.second - column));
      }
      copy(queue, a(lower - top, here - cols.begin), panel.down(lower, here - column));
    };
    matrix_.sweep_stacked(context_, {}, access, both, share);
    if (!wanted.empty()) share_factor(factor_.columns.blocks().at(column / factor_.width));
    context_.compute().wait(network.record());
  }

  /// The owner keeps the part on the diagonal.
  void share_factor(const ColumnBlock& block) const {
    const Range all{0, block.cols.size()};
    const Range below{block.cols.end, n_};
    Task task{.lane = Lane::network};
    if (block.tile) task.tiles = {block.tile.use(Access::read)};
    task.enqueue = [&](Queue& queue) {
      const AnyView whole = block.tile ? block.tile.view() : AnyView{};
      if (block.tile) copy(queue, whole.row_range(all), buffers_.diagonals(all, all));
      Shipment shipment;
      grid_.move(shipment, grid_.whole_on(block.owner, block.rows, whole),
                 grid_.in_shares(Course::down, below, buffers_.next_factor.col_range(all)));
      shipment.exchange(context_, queue, "share factor");
    };
    context_.scheduler().run({task}, matrix_.tile_order());
  }

  Context& context_;
  const OverlapFactor& factor_;
  TiledMatrix& matrix_;
  const OverlapBuffers& buffers_;
  PanelGrid grid_;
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
  const Index width = buffers.panel.down.cols;
  const AnyView diagonal = buffers.probes.col_range({0, 1});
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
  factor.solve_shared(context, Op::plain, x);
  matrix.multiply(context, Op::plain, x, y);
  gemm(context.compute(), Op::adjoint, Op::plain, -1, x, y, 1, buffers.gram);
  double squares = 0;
  for (const double norm : buffers.squares.norms(context, buffers.gram)) squares += norm * norm;
  return context.workers().max(std::sqrt(squares) / probe_count);
}

}  // namespace

void reduce_to_standard_form(Solve& solve, const OverlapFactor& factor, TiledMatrix& matrix, Fingerprint& fingerprint) {
  Context& context = solve.context;
  const Allocated<OverlapBuffers> buffers(context, solve.problem, solve.blocking());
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

  const StandardForm reduction(solve, factor, matrix, buffers);
  reduction.start(start);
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
