#include "solver/prepare.hpp"

#include "solver/load.hpp"
#include "solver/overlap/factor.hpp"
#include "solver/overlap/standard_form.hpp"
#include "solver/pinned_reader.hpp"
#include "solver/resumable.hpp"
#include "solver/spectrum.hpp"
#include "solver/stages.hpp"

namespace eigenstream {

// One strip spares a small matrix many launches. The host's readers prefer narrow ones, which have little above the
// diagonal.
Index Preparation::tile_of_whole_matrix(Index reserved) const {
  const ProblemSize& problem = job_.problem;
  const Index room = job_.context.scheduler().cache_bytes() - reserved;
  const bool whole = problem.workers == 1 && !problem.generalized &&
                     PinnedReader::takes(job_.context, job_.input, problem) &&
                     2 * footprint(problem.rows(), problem.n, size_of(problem.type)) <= room;
  return whole ? problem.rows() : job_.blocking().tile;
}

void Preparation::load(TiledMatrix& matrix) {
  Context& context = job_.context;
  const bool checking = job_.verify != Verify::none;
  ProblemSize loaded = job_.problem;
  Checkpointer::State before;
  if (job_.overlap != nullptr) {
    factor_ = factor_overlap(steps_, *job_.overlap, job_.triangle);
    before = {Phase::factor_overlap, job_.problem.n};
    loaded.vectors = 1;  // the reduction is checked by the probes, with or without vectors
  }
  if (steps_.runs(Phase::factor_overlap)) {
    context.stage(stage::load, [&] {
      steps_.read_input(job_.input, before, [&](const Source& input) {
        fingerprint_ = load_matrix(context, input, loaded, job_.triangle, checking, matrix);
      });
    });
  }
  keep_fingerprint(steps_, fingerprint_);
  if (factor_ && steps_.runs(Phase::reduce_overlap)) {
    context.stage(stage::reduce_overlap, [&] { reduce_to_standard_form(steps_, *factor_, matrix, fingerprint_); });
  }
}

SolverResult Preparation::select(std::span<const double> spectrum) const {
  SolverResult result = select_values(spectrum, fingerprint_.invariants, job_.problem, job_.subset, job_.verify);
  if (!factor_) return result;
  const Pencil& pencil = fingerprint_.pencil;
  result.overlap_condition = factor_->condition;
  result.overlap_norm = factor_->norm / factor_->scale;
  result.matrix_norm = pencil.a_norm / pencil.a_scale;
  CheckResult& check = result.check;
  check.bound *= factor_->condition;
  if (check.residual) {
    note_error(*check.residual, pencil.error);
    check.passed = check.passed && pencil.error <= check.bound;
  }
  return result;
}

WriterJob Preparation::writer_job(std::span<const double> spectrum, Range wanted) const {
  return {job_.problem, fingerprint_, spectrum, wanted, job_.open_outputs(wanted.size()), factor_.get()};
}

}  // namespace eigenstream
