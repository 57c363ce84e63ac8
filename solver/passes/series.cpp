#include "solver/passes/series.hpp"

#include "solver/methods/spectrum.hpp"
#include "solver/plan/plan.hpp"
#include "solver/plan/run.hpp"

namespace eigenstream {

Series::Series(const SolverJob& whole, const EigOptions& given) : job(whole), options(given) {
  if (job.checkpoints == nullptr) return;
  checkpoints_.emplace(*job.checkpoints);
  checkpoints_->written = resume().written;
  checkpoints_->also_save = [this] { save(); };
}

void Series::save() const {
  for (const auto& saver : savers_) saver(checkpoints_->store);
}

SolverPlan Series::plan_for(const Part& part, EigOptions own) const {
  const MatrixInfo& matrix = part.matrix.info();
  // cuSOLVER's iteration fails on some of the steeply graded matrices of shifted passes.
  const bool vendor = job.plan.method == Method::vendor &&
                      (part.frame.inverted == 0 || job.plan.machine.worker.kind == DeviceKind::cpu);
  const bool planned = matrix.rows == job.problem.n && own.generalized == options.generalized &&
                       own.vectors == options.vectors && own.resume.phase == options.resume.phase;
  if (planned && (vendor || job.plan.method == Method::direct)) return job.plan;
  if (!vendor) own.method = Method::direct;
  if (own.blocking && (!own.generalized || own.blocking->panel == 0))
    own.blocking->panel = own.generalized ? own.blocking->block : 0;
  Machine machine = job.plan.machine;
  const auto budget = static_cast<double>(job.context.resources().device_bytes);
  machine.worker.device_bytes = std::llround(-job.context.workers().max(-budget));
  return plan_eig(matrix, own, machine);
}

// A later pass wants values that are at no end of its spectrum, and a shift crowds the largest ones together.
bool Series::iterates(const Part& part) const {
  return job.plan.method == Method::iterative && options.generalized && resume().phase <= Phase::iterations &&
         part.subset.indices == requested_indices(job.problem.n, job.subset) &&
         (part.frame.inverted == 0 || job.subset.kind == Subset::Kind::smallest);
}

SolverResult Series::solve(const Part& part) {
  EigOptions own = options;
  own.vectors = part.vectors;
  own.subset = part.subset;
  own.resume = resume();
  own.generalized = part.overlap != nullptr;
  own.overlap_threshold.reset();
  const bool iterating = iterates(part);
  const SolverPlan plan = iterating ? job.plan : plan_for(part, own);
  if (checkpoints_ && job.leads()) checkpoints_->replanned(plan);
  // Only the check shows whether the passes over a standard problem fit together.
  const Verify verify = options.generalized ? job.verify : Verify::probe;
  return run_plan({{job.context, size_of_problem(part.matrix.info(), own, job.problem.workers), plan,
                    checkpoints_ ? &*checkpoints_ : nullptr},
                   {.input = part.matrix,
                    .subset = iterating ? job.subset : part.subset,
                    .triangle = job.triangle,
                    .verify = verify,
                    .limits = job.limits,
                    .overlap = part.overlap,
                    .open_outputs = part.open_outputs,
                    .review = part.review,
                    .frame = part.frame}});
}

void Series::move_on(Index written) {
  if (!checkpoints_) return;
  checkpoints_->written = written;
  if (checkpoints_->store.numbers().empty()) return;
  if (job.leads()) save();
  checkpoints_->store.commit(numbers_of({.written = written}));
}

const CheckpointStore* Series::holding(const std::string& piece) const {
  return checkpoints_ && checkpoints_->store.contains(piece) ? &checkpoints_->store : nullptr;
}

void Series::log(const std::string& line) const {
  if (checkpoints_ && job.leads()) checkpoints_->log(line);
}

}  // namespace eigenstream
