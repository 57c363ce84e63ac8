#include "solver/slab_writer.hpp"

#include "ooc/transfer.hpp"
#include "solver/overlap/factor.hpp"
#include "solver/stages.hpp"

namespace eigenstream {

WriterBuffers::WriterBuffers(Layout& layout, const ProblemSize& problem, const Blocking& blocking)
    : phases(layout, blocking.slab, problem.type),
      mailboxes(layout.take(problem.n,
                            problem.generalized ? ColumnBlocks::mailbox_columns(blocking.panel, problem.workers) : 0,
                            problem.type)) {
  for (const Side side : problem.sides()) check[side].emplace(layout, problem, side, blocking.slab);
}

SlabWriter::SlabWriter(Context& context, WriterJob what, const Blocking& blocking)
    : job(std::move(what)), buffers(context, job.problem, blocking), context_(context) {
  if (!checking()) return;
  for (const Side side : job.problem.sides()) buffers.check[side]->start(context, job.fingerprint.probes[side]);
}

Event SlabWriter::write(const BySide<AnyView>& slabs, Index first, double share) {
  Queue& queue = context_.compute();
  const auto check_orthogonality = [&] {
    if (!checking()) return;
    for (const Side side : job.problem.sides())
      buffers.check[side]->check_orthogonality(context_, slabs[side], first, errors);
  };
  // z = L⁻ᴴ·y is B-orthonormal if y is orthonormal, and the residuals test L against B itself.
  if (job.overlap != nullptr) {
    context_.stage(stage::back_overlap, [&] {
      check_orthogonality();
      job.overlap->solve(context_, Op::adjoint, slabs.right, buffers.mailboxes, share);
    });
  }

  Event sent;
  const auto check_and_send = [&](Queue& /*queue*/) {
    const AnyView leading = slabs[job.outputs.front().side];
    buffers.phases.clear(queue);
    buffers.phases.observe(queue, leading);
    buffers.phases.apply(queue, leading);
    if (job.outputs.size() > 1) buffers.phases.follow(queue, slabs[job.outputs.back().side]);
    const auto check = [&] {
      if (job.overlap == nullptr) check_orthogonality();
      if (checking()) check_residuals(slabs, first);
    };
    // Vectors that leave as they are do so during their check.
    const bool altered = job.overlap != nullptr || std::ranges::any_of(job.outputs, &VectorOutput::conjugated);
    if (altered) check();
    if (!leading.empty()) sent = send(slabs, first);
    if (!altered) check();
  };
  context_.stage(stage::check_and_write, [&] { context_.scheduler().run(Task{{}, check_and_send, share}); });
  return sent;
}

Event SlabWriter::send(const BySide<AnyView>& slabs, Index first) {
  Queue& queue = context_.compute();
  Event sent;
  for (const VectorOutput& output : job.outputs) {
    const AnyView slab = slabs[output.side];
    if (job.overlap != nullptr && job.overlap->scale != 1) copy(queue, slab, slab, std::sqrt(job.overlap->scale));
    if (output.conjugated) conjugate(queue, slab);
    sent = write_from_device(context_, slab, *output.sink, 0, first - job.wanted.begin);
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

void SlabWriter::finish(SolverResult& result) {
  context_.stage(stage::check_and_write, [&] {
    context_.device().synchronize();
    if (checking()) judge_vectors(context_.workers(), errors, residual_unit(), result.check);
  });
}

}  // namespace eigenstream
