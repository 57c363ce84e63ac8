#include "solver/methods/prepare.hpp"

#include "solver/load/load.hpp"
#include "solver/load/pinned_reader.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/overlap/factor.hpp"
#include "solver/overlap/standard_form.hpp"
#include "solver/state/stages.hpp"
#include "solver/to_band/one_stage.hpp"

namespace eigenstream {

// One strip spares a small matrix that is to be gathered whole many launches. The host's readers prefer narrow ones,
// which have little above the diagonal.
Index Preparation::tile() const {
  const ProblemSize& problem = job_.problem;
  const bool one_stage = job_.blocking().one_stage();
  if (!one_stage && job_.plan.method != Method::vendor) return job_.blocking().tile;
  const Index reserved = one_stage ? measure<OneStageBuffers>(problem.n, problem.type) : 0;
  const Index room = job_.context.scheduler().cache_bytes() - reserved;
  const bool whole = problem.workers == 1 && !problem.generalized &&
                     PinnedReader::takes(job_.context, job_.input, problem) &&
                     2 * footprint(problem.rows(), problem.n, size_of(problem.type)) <= room;
  return whole ? problem.rows() : job_.blocking().tile;
}

TiledMatrix Preparation::load() {
  Context& context = job_.context;
  TiledMatrix matrix(context, job_.problem, tile());
  const bool checking = job_.verify != Verify::none;
  ProblemSize loaded = job_.problem;
  Solve::State before;
  if (job_.overlap != nullptr) {
    factor_ = factor_overlap(solve_, *job_.overlap, job_.triangle);
    before = {Phase::factor_overlap, job_.problem.n};
    loaded.vectors = 1;  // the reduction is checked by the probes, with or without vectors
  }
  if (solve_.runs(Phase::factor_overlap)) {
    context.stage(stage::load, [&] {
      solve_.read_input(job_.input, before, [&](const Source& input) {
        fingerprint_ = load_matrix(context, input, loaded, job_.triangle, checking, matrix);
      });
    });
  }
  keep_fingerprint(solve_, fingerprint_);
  if (factor_ && solve_.runs(Phase::reduce_overlap)) {
    context.stage(stage::reduce_overlap, [&] { reduce_to_standard_form(solve_, *factor_, matrix, fingerprint_); });
  }
  return matrix;
}

SolverResult Preparation::select(std::span<const double> spectrum) const {
  SolverResult result = select_values(spectrum, fingerprint_.invariants, job_.problem, job_.subset, job_.verify);
  if (factor_) describe_pencil(result);
  return result;
}

double Preparation::condition() const { return factor_->condition; }

void Preparation::describe_pencil(SolverResult& result) const {
  const Pencil& pencil = fingerprint_.pencil;
  result.overlap_norm = factor_->norm / factor_->scale;
  result.matrix_norm = pencil.a_norm / pencil.a_scale;
  result.passes = {{.end = result.indices.size(),
                    .condition = factor_->condition,
                    .matrix_norm = result.matrix_norm,
                    .overlap_norm = result.overlap_norm}};
  CheckResult& check = result.check;
  check.bound = accuracy_bound(job_.problem.n, job_.problem.type, factor_->condition);
  if (check.residual) {
    note_error(*check.residual, pencil.error);
    check.passed = *check.residual <= check.bound;
  }
}

WriterJob Preparation::writer_job(std::span<const double> spectrum, Range wanted) const {
  Context& context = job_.context;
  const Index tile = job_.blocking().tile;
  if (job_.frame.overlap != nullptr && job_.verify != Verify::none && !wanted.empty() &&
      (!factor_->metric || factor_->metric->tile > tile)) {
    factor_->metric.reset();
    Metric metric{TiledMatrix(context, job_.problem, tile), tile};
    context.stage(stage::load, [&] {
      metric.scale =
          load_matrix(context, *job_.frame.overlap, job_.problem, job_.triangle, false, metric.matrix).invariants.scale;
    });
    factor_->metric = std::move(metric);
  }
  return {job_.problem, fingerprint_, spectrum, wanted, job_.open_outputs(wanted.size()), factor_.get(), job_.frame};
}

}  // namespace eigenstream
