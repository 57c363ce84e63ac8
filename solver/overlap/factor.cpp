#include "solver/overlap/factor.hpp"

#include <fmt/core.h>

#include "ooc/device/cpu/lapack.hpp"
#include "ooc/tiles/collectives.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/load/load.hpp"
#include "solver/state/reduction.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {
namespace {

std::string fix_for_singular_overlap(ScalarType type) {
  return fmt::format(
      "check that it is B and not A, {}leave out its nearly singular directions with "
      "--overlap-threshold {}, or ask for only the lowest modes with --smallest",
      is_single(type) ? "try --precision double, " : "", is_single(type) ? "1e-3" : "1e-7");
}

/// Right-looking, with a sweep over the trailing matrix for each block.
class Cholesky {
 public:
  Cholesky(Solve& solve, const MatrixInfo& info, OverlapFactor& factor)
      : solve_(solve),
        context_(solve.context),
        info_(info),
        factor_(factor),
        matrix_(context_, solve.problem, solve.blocking().tile),
        grid_(solve.problem.workers, context_.workers().rank(), solve.blocking().tile) {}

  void load(const Source& input, Triangle triangle) {
    ProblemSize problem = solve_.problem;
    problem.vectors = 1;
    solve_.read_input(input, {}, [&](const Source& source) {
      Fingerprint fingerprint = load_matrix(context_, source, problem, triangle, true, matrix_);
      factor_.scale = fingerprint.invariants.scale;
      factor_.probes = std::move(fingerprint.probes.right);
    });
  }

  void run(const OverlapBuffers& buffers) {
    const Index n = matrix_.cols;
    Index column = solve_.resumes(Phase::factor_overlap) ? solve_.start_column() : 0;
    if (column > 0) {
      solve_.restore_trailing(matrix_, {column, column});
    } else {
      factor_.norm =
          buffers.estimate_norm(context_, [&](AnyView x, AnyView y) { matrix_.multiply(context_, Op::plain, x, y); });
    }
    for (solve_.begin_steps(); column < n;) {
      const Range cols{column, std::min(column + factor_.width, n)};
      step(cols, buffers);
      column = cols.end;
      const Corner trailing{column, column};
      solve_.pause({Phase::factor_overlap, column, matrix_.entries(trailing) * size_of(factor_.type),
                    [&] { solve_.save_trailing(matrix_, trailing); }});
    }
  }

 private:
  void step(Range cols, const OverlapBuffers& buffers) {
    const Index n = matrix_.cols;
    const Range below{cols.end, n};
    const MetRows panel = buffers.panel.col_range({0, cols.size()});
    const AnyView down = panel.down;
    const AnyView diagonal = buffers.diagonals.corner(cols.size(), cols.size());
    const PanelGrid::Spread shares = grid_.in_shares(Course::down, below, down);
    Queue& compute = context_.compute();
    grid_.cut_out(context_, matrix_, cols, down);
    Shipment sharing;
    grid_.collect(sharing, Course::down, cols, cols, down, grid_.whole_on(0, cols, diagonal));
    grid_.collect(sharing, Course::down, below, cols, down, shares);
    sharing.exchange(context_, compute, "share panel");

    factor_diagonal(cols, diagonal);
    solve_triangular(compute, Hand::right, Op::adjoint, diagonal, down.row_range(grid_.share(Course::down, below)));
    Shipment spreading;
    grid_.spread(spreading, below, down, down, panel.across);
    spreading.exchange(context_, compute, "spread panel");

    // The block goes to its owner beside the update.
    Queue& network = context_.device().queue(Lane::network);
    network.wait(compute.record());
    const auto update = [&](Queue& queue, Range rows, Range columns, AnyView block) {
      gemm(queue, Op::plain, Op::adjoint, -1, down.row_range(grid_.met(Course::down, rows)),
           panel.across.row_range(grid_.met(Course::across, columns)), 1, block);
    };
    matrix_.sweep_stacked(context_, {cols.end, cols.end}, Access::update, update, work_share(n, cols, 3));
    factor_.columns.collect(
        context_, Lane::network, cols,
        [&](Shipment& shipment, const ColumnBlock& block, Range /*cols*/, AnyView part) {
          grid_.move(shipment, shares, grid_.whole_on(block.owner, block.rows, part));
        },
        [&](Queue& queue, Range /*rows*/, Range /*cols*/, AnyView part) {
          copy(queue, diagonal, part.row_range({0, cols.size()}));
        });
    compute.wait(network.record());
  }

  /// Collective. Worker 0 has the block, and all get its factor.
  void factor_diagonal(Range cols, AnyView diagonal) const {
    const double pivot = context_.workers().max(solve_.leads() ? static_cast<double>(factor_on_host(diagonal)) : -1);
    if (pivot >= 0) {
      throw NotDefinite(
          fmt::format("the overlap matrix {} is not positive definite: its Cholesky factorization fails at "
                      "pivot {} (counting from 0)",
                      info_.name, cols.begin + std::llround(pivot)),
          fix_for_singular_overlap(factor_.type));
    }
    broadcast(context_, context_.compute(), diagonal, 0);
  }

  /// The pivot that is not positive, or −1.
  Index factor_on_host(AnyView diagonal) const {
    AnyMatrix block(diagonal.rows, diagonal.cols, diagonal.type);
    context_.get(diagonal, block.view());
    const auto pivot = cpu::factor_cholesky(block.view());
    context_.put(block.view(), diagonal);
    return pivot.value_or(-1);
  }

  Solve& solve_;
  Context& context_;
  const MatrixInfo& info_;
  OverlapFactor& factor_;
  TiledMatrix matrix_;
  PanelGrid grid_;
};

/// One block's part in x ← op(L)⁻¹·x.
void substitute(Queue& queue, Op op, Range cols, AnyConstView block, AnyView x) {
  const AnyConstView below = block.row_range({cols.size(), block.rows});
  const AnyView top = x.row_range(cols);
  const AnyView rest = x.row_range(Range{0, below.rows} + cols.end);
  if (op == Op::adjoint) gemm(queue, op, Op::plain, -1, below, rest, 1, top);
  solve_triangular(queue, Hand::left, op, block.row_range({0, cols.size()}), top);
  if (op == Op::plain) gemm(queue, op, Op::plain, -1, below, top, 1, rest);
}

void estimate_condition(Context& context, const OverlapBuffers& buffers, const MatrixInfo& info,
                        OverlapFactor& factor) {
  const double inverse_norm = buffers.estimate_norm(context, [&](AnyView x, AnyView y) {
    copy(context.compute(), x, y);
    for (const Op op : {Op::plain, Op::adjoint}) factor.solve_shared(context, op, y);
  });
  factor.condition = std::max(1.0, factor.norm * inverse_norm);
  if (!(factor.norm * inverse_norm * epsilon_of(factor.type) < 1)) {
    throw NotDefinite(fmt::format("the overlap matrix {} is not positive definite to working precision: its condition "
                                  "number is about {:.1e}",
                                  info.name, factor.norm * inverse_norm),
                      fix_for_singular_overlap(factor.type));
  }
}

struct SavedScalars {
  double scale;
  double norm;
};

void keep_in_checkpoints(Solve& solve, const std::shared_ptr<OverlapFactor>& factor) {
  solve.track("overlap factor", factor->columns, Phase::factor_overlap);
  solve.also_save([&solve, factor] {
    solve.put("overlap scale and norm", SavedScalars{factor->scale, factor->norm});
    solve.put_once("overlap probes", factor->probes.bytes());
  });
}

}  // namespace

void OverlapFactor::solve(Context& context, Op op, AnyView x, AnyView mailboxes, double share) const {
  columns.stream(
      context, op == Op::adjoint, mailboxes, share,
      [&](Queue& queue, Range /*rows*/, Range cols, AnyView block) { substitute(queue, op, cols, block, x); });
}

void OverlapFactor::solve_shared(Context& context, Op op, AnyView x) const {
  Sweep sweep;
  int holder = (op == Op::adjoint ? columns.blocks().back() : columns.blocks().front()).owner;
  for (const ColumnBlock& block : columns.blocks()) {
    Task& task = sweep.emplace_back();
    if (block.tile) task.tiles = {block.tile.use(Access::read)};
    task.enqueue = [&](Queue& queue) {
      if (holder != block.owner) hand_on(context, queue, x, holder, x, block.owner);
      holder = block.owner;
      if (block.tile) substitute(queue, op, block.cols, block.tile.view(), x);
    };
  }
  if (op == Op::adjoint) std::ranges::reverse(sweep);
  context.scheduler().run(sweep);
  broadcast(context, context.compute(), x, holder);
}

OverlapBuffers::OverlapBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : panel(take_met_rows(layout, problem, blocking.tile, blocking.panel)),
      factor(take_met_rows(layout, problem, blocking.tile, blocking.panel)),
      halfway(take_met_rows(layout, problem, blocking.tile, blocking.panel)),
      next_factor(layout.take(panel.down.rows, blocking.panel, problem.type)),
      diagonals(layout.take(std::min(problem.n, blocking.panel), 2 * blocking.panel, problem.type)),
      probes(layout.take(problem.n, 2 * probe_count, problem.type)),
      gram(layout.take(probe_count, probe_count, problem.type)),
      squares(layout, std::max(blocking.panel, probe_count)) {}

double OverlapBuffers::estimate_norm(Context& context, const std::function<void(AnyView x, AnyView y)>& apply) const {
  // Each step takes the square root of the factor by which the estimate may be short, which starts near √n.
  constexpr int power_steps = 5;
  const AnyView x = probes.col_range(probe_block(0));
  const AnyView y = probes.col_range(probe_block(1));
  fill_random(context, context.compute(), x, probe_seed(Side::symmetric));
  double estimate = 0;
  for (int step = 0; step < power_steps; ++step) {
    apply(x, y);
    const auto before = squares.norms(context, x);
    const auto after = squares.norms(context, y);
    double growth = 0;
    for (Index p = 0; p < probe_count; ++p) note_error(growth, after[p] == 0 ? 0 : after[p] / before[p]);
    estimate = context.workers().max(growth);
    if (estimate == 0 || !std::isfinite(estimate)) break;
    copy(context.compute(), y, x, 1 / estimate);
  }
  return estimate;
}

std::shared_ptr<OverlapFactor> factor_overlap(Solve& solve, Overlap& overlap, Triangle triangle) {
  const ProblemSize& problem = solve.problem;
  const Index width = solve.blocking().panel;
  const MatrixInfo& info = overlap.matrix.info();
  if (overlap.factor && overlap.factor->type == problem.type && overlap.factor->width == width &&
      solve.runs(Phase::load)) {
    keep_in_checkpoints(solve, overlap.factor);
    return overlap.factor;
  }

  overlap.factor.reset();
  const auto factor = std::make_shared<OverlapFactor>(OverlapFactor{
      problem.type, width, ColumnBlocks::below_diagonal(solve.context, problem.n, 0, problem.n, width, problem.type)});
  solve.context.stage(stage::factor_overlap, [&] {
    Cholesky cholesky(solve, info, *factor);
    if (solve.runs(Phase::load)) {
      cholesky.load(overlap.matrix, triangle);
    } else {
      const auto saved = solve.read<SavedScalars>("overlap scale and norm");
      factor->scale = saved.scale;
      factor->norm = saved.norm;
      factor->probes = solve.read_matrix("overlap probes", problem.n);
    }
    keep_in_checkpoints(solve, factor);
    solve.restore_tracked();
    const Allocated<OverlapBuffers> buffers(solve.context, problem, solve.blocking());
    if (solve.runs(Phase::factor_overlap)) cholesky.run(buffers);
    estimate_condition(solve.context, buffers, info, *factor);
  });
  return overlap.factor = factor;
}

}  // namespace eigenstream
