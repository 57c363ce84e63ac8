#include "solver/vectors/slab_writer.hpp"

#include "ooc/tiles/transfer.hpp"
#include "solver/overlap/factor.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {

WriterBuffers::WriterBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : phases(layout, blocking.slab, problem.type),
      mailboxes(layout.take(problem.n,
                            problem.generalized ? ColumnBlocks::mailbox_columns(blocking.panel, problem.workers) : 0,
                            problem.type)),
      row_factors(layout.take(problem.n, problem.generalized ? 1 : 0, real_type_of(problem.type))),
      column_factors(layout.take(blocking.slab, row_factors.cols, row_factors.type)) {
  for (const Side side : problem.sides()) check[side].emplace(layout, problem, side, blocking.slab);
}

SlabWriter::SlabWriter(Context& context, WriterJob what, const Blocking& blocking)
    : job(std::move(what)), buffers(context, job.problem, blocking), context_(context) {
  put_real_column(context, job.frame.scaling, buffers.row_factors);
  if (!checking()) return;
  for (const Side side : job.problem.sides()) buffers.check[side]->start(context, job.fingerprint.probes[side]);
  if (job.frame.sum != nullptr && !job.frame.sum->empty() && context.workers().rank() == 0)
    context.put(job.frame.sum->view(), buffers.check.right->own_sum);
}

/// The residuals are those of the pass's own pencil, and the orthogonality is that of the vectors as they are written.
void SlabWriter::undo_reduction(AnyView slab, Index first, double share) {
  Queue& queue = context_.compute();
  job.overlap->solve(context_, Op::adjoint, slab, buffers.mailboxes, share);
  if (checking()) check_residuals({slab}, first);

  std::vector<double> factors(slab.cols, std::sqrt(job.overlap->scale));
  for (Index j = 0; job.frame.inverted > 0 && j < slab.cols; ++j)
    factors[j] *=
        std::sqrt(job.frame.inverted) / std::sqrt(-job.spectrum[first + j] / job.fingerprint.invariants.scale);
  put_real_column(context_, factors, buffers.column_factors);
  scale_columns(queue, slab, buffers.column_factors);
  if (!job.frame.scaling.empty()) scale_rows(queue, slab, buffers.row_factors);

  if (!checking()) return;
  buffers.check.right->check_orthogonality(context_, slab, first, errors, [&](AnyView x, AnyView y) {
    const auto& metric = job.overlap->metric;
    if (!metric) return copy(queue, x, y);
    metric->matrix.multiply(context_, Op::plain, x, y);
    copy(queue, y, y, 1 / metric->scale);
  });
}

Event SlabWriter::write(const BySide<AnyView>& slabs, Index first, double share) {
  Queue& queue = context_.compute();
  if (job.overlap != nullptr) context_.stage(stage::back_overlap, [&] { undo_reduction(slabs.right, first, share); });

  Event sent;
  const auto check_and_send = [&](Queue& /*queue*/) {
    const AnyView leading = slabs[job.outputs.front().side];
    buffers.phases.clear(queue);
    buffers.phases.observe(queue, leading);
    buffers.phases.apply(queue, leading);
    if (job.outputs.size() > 1) buffers.phases.follow(queue, slabs[job.outputs.back().side]);
    const auto check = [&] {
      if (job.overlap != nullptr || !checking()) return;
      for (const Side side : job.problem.sides())
        buffers.check[side]->check_orthogonality(context_, slabs[side], first, errors);
      check_residuals(slabs, first);
    };
    // The check's small downloads wait behind the slab's, and the next round with them. The last vectors, unless they
    // are altered for their sink, may leave during their check.
    const bool check_first =
        first + leading.cols < job.wanted.end || std::ranges::any_of(job.outputs, &VectorOutput::conjugated);
    if (check_first) check();
    if (!leading.empty()) sent = send(slabs, first);
    if (!check_first) check();
  };
  context_.stage(stage::check_and_write, [&] { context_.scheduler().run(Task{{}, check_and_send, share}); });
  return sent;
}

Event SlabWriter::send(const BySide<AnyView>& slabs, Index first) {
  Queue& queue = context_.compute();
  Event sent;
  for (const VectorOutput& output : job.outputs) {
    const AnyView slab = slabs[output.side];
    if (output.conjugated) conjugate(queue, slab);
    sent = write_from_device(context_, slab, *output.sink, 0, column_of(first));
  }
  return sent;
}

void SlabWriter::check_residuals(const BySide<AnyView>& slabs, Index first) {
  const auto sides = job.problem.sides();
  BySide<Projections> found;
  for (const Side side : sides) found[side] = buffers.check[side]->project(context_, slabs[side]);
  for (const Side side : sides) {
    const Projections& own = found[side];
    const Projections& other = found[side == sides.front() ? sides.back() : sides.front()];
    for (Index j = 0; j < own.cols(); ++j) {
      double value = job.spectrum[first + j];
      double size = 1;
      if (job.problem.singular() && sides.size() == 1) value *= value;
      if (job.overlap != nullptr) {
        const Pencil& pencil = job.fingerprint.pencil;
        value /= pencil.c_scale;
        size =
            (pencil.a_norm + std::fabs(value) * job.overlap->norm) * estimated_norm(own, probe_block(2), own, {}, j, 0);
      }
      const double residual = estimated_norm(own, probe_block(1), other, probe_block(0), j, value);
      note_error(errors.residual, residual == 0 ? 0 : residual / size);
    }
  }
}

double SlabWriter::residual_unit() const {
  if (job.overlap != nullptr) return 1;
  const double norm = std::max(std::fabs(job.spectrum.front()), std::fabs(job.spectrum.back()));
  return job.problem.singular() && job.outputs.size() == 1 ? norm * norm : norm;
}

AnyMatrix SlabWriter::gather_sum(Side side) const {
  const AnyView own_sum = buffers.check[side]->own_sum;
  AnyMatrix sum(checking() ? own_sum.rows : 0, probe_count, own_sum.type);
  if (!sum.empty()) context_.get(own_sum, sum.view());
  sum.sum_over(context_.workers());
  return sum;
}

void SlabWriter::finish(SolverResult& result) {
  context_.stage(stage::check_and_write, [&] {
    context_.device().synchronize();
    if (checking()) judge_vectors(context_.workers(), errors, residual_unit(), result.check);
    if (job.frame.sum != nullptr) *job.frame.sum = gather_sum(Side::symmetric);
  });
}

}  // namespace eigenstream
