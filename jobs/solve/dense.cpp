#include "jobs/solve/dense.hpp"

#include <fmt/core.h>

#include "jobs/solve/assess.hpp"
#include "ooc/tiles/context.hpp"
#include "solver/check/check.hpp"
#include "solver/overlap/export.hpp"
#include "solver/state/checkpoints.hpp"
#include "solver/state/stages.hpp"
#include "solver/vectors/projection.hpp"
#include "solver/verify/verify.hpp"

namespace eigenstream {

void Results::store(Communicator& workers, const std::string& name, const Source& column, ScalarType type) const {
  constexpr Index piece_rows = 65536;
  const Index count = column.info().rows;
  Sink* sink = open(name, {Element::of(type), Order::column_major, {count}}, {});
  if (sink == nullptr || workers.rank() != 0) return;
  std::vector<std::byte> memory(std::min(piece_rows, count) * size_of(type));
  for (const Range rows : split({0, count}, piece_rows)) {
    const AnyView piece(memory.data(), rows.size(), 1, rows.size(), type);
    column.read(rows.begin, 0, piece);
    sink->write(rows.begin, 0, piece);
  }
  sink->flush();
}

void Results::store(Communicator& workers, const std::string& name, const std::vector<double>& values,
                    ScalarType type) const {
  const Index count = std::ssize(values);
  store(workers, name, MemorySource(View<const double>{values.data(), count, 1, count}), real_type_of(type));
}

Eigenproblem::Eigenproblem(Composition a, const Source* b, const EigOptions& options, const Source* y)
    : a_(std::move(a)), b_(b), info_(a_.matrix()), options_(options) {
  options_.generalized = b != nullptr;
  options_.formation = a_.formation();
  if (y != nullptr) y_.emplace(*y, a_, options_.type);
  if (y_ && !options_.vectors && b == nullptr) options_.projected = y_->columns().cols;
  if (b == nullptr) return;
  if (info_.rows == info_.cols) require_overlap_for(info_, b->info(), options_.type);
  info_.decoded = info_.decoded + b->info().decoded;
  info_.listed += b->info().sparse ? b->info().listed : b->info().rows * b->info().cols;
}

EigOptions Eigenproblem::solver_options() const {
  EigOptions options = options_;
  options.vectors = options.vectors || projects_pencil();
  return options;
}

Plan Eigenproblem::plan(const Machine& machine, const MayStop& may_stop, const ResumePoint& resume) {
  options_.resume = resume;
  Machine own = machine;
  own.writes_files = machine.writes_files && options_.vectors;
  const bool centered = a_.options().center;
  if (centered && options_.method == Method::sparse)
    throw usage_error("a centred matrix is dense, so the sparse method takes no --center", "leave one of the two out");
  MatrixInfo solved = info_;
  solved.sparse = info_.sparse && !centered;
  plan_ = stoppable_plan(options_.method, may_stop, [&] { return plan_eig(solved, solver_options(), own); });
  if (a_.samples().info().sparse && !solved.sparse)
    plan_.dense_because = info_.sparse ? "--center fills it in" : "a matrix is formed from it as data";
  SolverPlan whole = plan_;
  if (projects_pencil()) whole.checkpoint_bytes = 0;
  if (const double seconds = a_.survey_seconds(machine); seconds > 0)
    whole.stages.insert(whole.stages.begin(), {stage::survey, 0, seconds});
  return job_plan(whole, options_.type);
}

Outcome Eigenproblem::solve(Context& context, const Results& results, Checkpoints* checkpoints,
                            std::shared_ptr<OverlapFactor>* kept) const {
  Communicator& workers = context.workers();
  const Composed composed(context, a_, options_.triangle, options_.type);
  if (projects_pencil()) checkpoints = nullptr;
  if (checkpoints != nullptr) checkpoints->read_vectors = [&] { return results.read_back("vectors"); };
  Projection projection(y_ ? y_->columns() : AnyConstView{});
  Sink* vectors = nullptr;
  const auto open_vectors = [&](Index count) -> Sink& {
    if (!options_.vectors) return projection.open(count);
    vectors = results.open("vectors", {Element::of(options_.type), Order::column_major, {info_.rows, count}},
                           options_.resume);
    return *vectors;
  };
  std::optional<Overlap> overlap;
  if (b_ != nullptr) overlap.emplace(*b_, kept != nullptr ? std::move(*kept) : nullptr, kept != nullptr);
  SolverResult result = solve_eig(context, composed.matrix(), open_vectors, solver_options(), plan_, checkpoints,
                                  overlap ? &*overlap : nullptr, options_.projected > 0 ? &projection : nullptr);
  if (overlap && kept != nullptr) *kept = overlap->factor;
  overlap.reset();
  if (vectors != nullptr) vectors->flush();
  workers.barrier();

  if (options_.verify == Verify::full && vectors != nullptr && !result.values.empty() && result.check.passed) {
    const auto written = results.read_back("vectors");
    result.check = verify_eig(context, claim_of(composed.matrix(), b_, options_, result, written.get()));
    if (b_ != nullptr && !result.check.passed) explain_pencil_failure(result.check, result.condition(), options_.type);
  }
  if (y_) {
    const Index count = std::ssize(result.values);
    if (vectors != nullptr && count > 0)
      context.stage(stage::project,
                    [&] { projection.open(count).take_written(workers, *results.read_back("vectors")); });
    const AnyMatrix projected = y_->restore(projection.finish(workers).view());
    Sink* sink = results.open("projected", {Element::of(y_->type()), Order::column_major, y_->shape(count)}, {});
    if (sink != nullptr && workers.rank() == 0 && count > 0) sink->write(0, 0, projected.view());
    if (sink != nullptr) sink->flush();
  }
  results.store(workers, "values", result.values, options_.type);
  Outcome outcome = assess(std::move(result), options_.generalized);
  describe_composition(a_, composed.matrix(), outcome);
  return outcome;
}

void Eigenproblem::write_factor(Context& context, const std::shared_ptr<OverlapFactor>& kept, Sink& lower) const {
  write_overlap_factor({context, size_of_problem(info_, options_, context.workers().size()), plan_}, {*b_, kept},
                       options_.triangle, lower);
}

Plan SvdProblem::plan(const Machine& machine, const MayStop& may_stop, const ResumePoint& resume) {
  options_.resume = resume;
  may_stop_ = may_stop;
  machine_ = machine;
  plan_ = plan_for(input_.info(), machine);
  if (input_.info().sparse) plan_.dense_because = "svd has no sparse method";
  return job_plan(plan_, options_.type);
}

SolverPlan SvdProblem::plan_for(const MatrixInfo& solved, const Machine& machine) const {
  SvdOptions options = options_;
  return stoppable_plan(options.method, may_stop_, [&] { return plan_svd(solved, options, machine); });
}

/// Collective. Only a run reads which rows are missing, and it then plans again within what its workers have taken.
SolverPlan SvdProblem::plan_again(Context& context, const MatrixInfo& solved) const {
  const auto least = [&](Index mine) { return std::llround(-context.workers().max(-static_cast<double>(mine))); };
  Machine held = machine_;
  held.worker.device_bytes = least(context.resources().device_bytes);
  held.worker.host_bytes = least(context.resources().host_bytes);
  return plan_for(solved, held);
}

Outcome SvdProblem::solve(Context& context, const Results& results, Checkpoints* checkpoints) const {
  if (!composition_) return decompose(context, nullptr, plan_, results, checkpoints);
  FieldOptions composition = *composition_;
  composition.threads = context.resources().threads;
  Field field(context.workers(), input_, composition);
  const Index left_out = field.mask().left_out();
  const SolverPlan plan = left_out == 0 ? plan_ : plan_again(context, field.matrix().info());
  if (left_out > 0 && checkpoints != nullptr && context.workers().rank() == 0) checkpoints->replanned(plan);

  Outcome outcome = decompose(context, &field, plan, results, checkpoints);
  // Subtracting the mean of n vectors leaves a rank below n, so value n is known to be zero.
  if (Spectrum& spectrum = outcome.spectrum.value(); composition.center && spectrum.below_error > 0) {
    const MatrixInfo& solved = field.matrix().info();
    const Index averaged = composition.center == CenteredSource::Center::rows ? solved.cols : solved.rows;
    if (std::ssize(spectrum.values) == averaged) --spectrum.below_error;
  }
  if (const Source* mean = field.mean()) results.store(context.workers(), "mean", *mean, options_.type);
  outcome.details.push_back({"input.missing_rows", left_out});
  outcome.figures["missing_rows"] = static_cast<double>(left_out);
  if (left_out > 0) {
    outcome.rows.emplace_back(
        "left out", fmt::format("{} of {} rows, which are missing in every column", left_out, input_.info().rows));
  }
  return outcome;
}

Outcome SvdProblem::decompose(Context& context, Field* field, const SolverPlan& plan, const Results& results,
                              Checkpoints* checkpoints) const {
  const Source& matrix = field != nullptr ? field->matrix() : input_;
  const auto read_u = [&] {
    return field != nullptr ? field->mask().kept_rows(results.read_back("u")) : results.read_back("u");
  };
  const auto read_vh = [&] { return results.read_back("vh"); };
  if (checkpoints != nullptr) {
    checkpoints->read_vectors = read_u;
    checkpoints->read_vh = read_vh;
  }
  const Index count = options_.largest.value_or(std::min(matrix.info().rows, matrix.info().cols));
  const ScalarType type = options_.type;
  const ArrayForm u_form{Element::of(type), Order::column_major, {input_.info().rows, count}};
  const ArrayForm vh_form{Element::of(type), Order::row_major, {count, input_.info().cols}};
  Sink* u = options_.left ? results.open("u", u_form, options_.resume) : nullptr;
  Sink* vh = options_.right ? results.open("vh", vh_form, options_.resume) : nullptr;
  SolverResult result =
      solve_svd(context, matrix, {field != nullptr ? field->left_vectors(u) : u, vh}, options_, plan, checkpoints);
  if (u != nullptr) u->flush();
  if (vh != nullptr) vh->flush();
  context.workers().barrier();

  if (options_.verify == Verify::full && (options_.left || options_.right) && result.check.passed) {
    const auto left = options_.left ? read_u() : nullptr;
    const auto right = options_.right ? read_vh() : nullptr;
    result.check = verify_svd(context, {matrix, result.values, left.get(), right.get(), type, result.check.bound});
  }
  results.store(context.workers(), "s", result.values, type);
  auto explained = explained_variance(result.values, result.frobenius);
  Outcome outcome = assess(std::move(result));
  add_explained(outcome, std::move(explained));
  return outcome;
}

}  // namespace eigenstream
