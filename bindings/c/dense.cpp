#include "bindings/c/dense.hpp"

#include <fmt/core.h>

#include "bindings/c/call.hpp"
#include "bindings/c/settings.hpp"
#include "ooc/tiles/context.hpp"
#include "solver/check/check.hpp"
#include "solver/plan/demand.hpp"
#include "solver/verify/verify.hpp"

namespace eigenstream::library {
namespace {

/// One call of LAPACK or cuSOLVER cannot be stopped, so a caller who may want to is spared a longer one than this.
constexpr double longest_unstoppable_seconds = 2;

std::function<bool(double)> may_stop(const Session& session) {
  return [&](double seconds) { return session.reports_progress() && seconds > longest_unstoppable_seconds; };
}

SolverResult run_plan(Session& session, const SolverPlan& plan,
                      const std::function<SolverResult(Context&, int)>& solve) {
  SolverResult result;
  session.run(plan.stages, [&](Context& context, int local_index) {
    SolverResult mine = solve(context, local_index);
    if (local_index == 0) result = std::move(mine);
  });
  session.note("first_index", static_cast<double>(result.indices.begin));
  session.note("norm", result.norm);
  if (result.iteration) session.note("iterations", static_cast<double>(result.iteration->iterations));
  if (!result.passes.empty()) session.note("overlap_condition", result.condition());
  session.require_passed(result.check);
  if (const Index count = result.below_error(); count > 0) {
    session.warn(fmt::format("{} of the values are smaller than their error, so they cannot be told from zero", count));
  }
  return result;
}

Subset subset_from(const eigenstream_subset* given) {
  if (given == nullptr) return {};
  if (given->kind < EIGENSTREAM_ALL || given->kind > EIGENSTREAM_INTERVAL) {
    throw usage_error(fmt::format("{} is not a kind of subset", given->kind), "give one such as EIGENSTREAM_SMALLEST");
  }
  const Index end = std::clamp<Index>(given->first, 0, INT32_MAX) + std::clamp<Index>(given->count, 0, INT32_MAX);
  return {static_cast<Subset::Kind>(given->kind), given->count, {given->first, end}, given->low, given->high};
}

/// Of the fields that its kind reads.
std::string describe_subset(const Subset& subset) {
  using enum Subset::Kind;
  if (subset.kind == all) return "all";
  if (subset.kind == index) return fmt::format("numbers {} to {}", subset.indices.begin, subset.indices.end - 1);
  if (subset.kind == interval) return fmt::format("({}, {}]", subset.low, subset.high);
  return fmt::format("the {} {}", subset.count, subset.kind == smallest ? "smallest" : "largest");
}

void eig_job(Session& session, const eigenstream_array* a, const eigenstream_array* b, const eigenstream_subset* subset,
             const char* text, eigenstream_array* values_target, eigenstream_array* vectors_target) {
  const JobOptions given(
      text, with_file_options("method|precision|verify|tolerance|max-iterations|overlap-id|overlap-threshold"));
  session.confine({});
  std::unique_ptr<Source> matrix;
  std::unique_ptr<Source> overlap;
  const CallTerms terms{.job = "eig of " + describe_subset(subset_from(subset)),
                        .options = text,
                        .inputs = {{"a", a}, {"b", b}},
                        .outputs = {{"values", values_target}, {"vectors", vectors_target}}};
  Call call(session.processes(), terms, [&] {
    matrix = open_matrix(a, "a", given.describe_file(session.reading()));
    if (b != nullptr) overlap = open_matrix(b, "b", session.reading());
  });
  if (b != nullptr && b->triangle != a->triangle) throw usage_error("a and b must be read from the same triangle");
  Result values(&required(values_target, "values"), "values", session.processes());
  Result vectors(vectors_target, "vectors", session.processes());

  const ScalarType natural = matrix->info().type;
  Eigenproblem problem{.a = *matrix, .b = overlap.get(), .writes_files = vectors.in_file()};
  EigOptions& options =
      problem.options = {.type = given.working_type(overlap ? common_type(natural, overlap->info().type) : natural),
                         .vectors = vectors.wanted(),
                         .subset = subset_from(subset),
                         .triangle = static_cast<Triangle>(triangle_of(*a)),
                         .method = method_in(given),
                         .verify = given.choice<Verify>("verify", "probe|full|none"),
                         .limits = {given.number("tolerance"), given.count("max-iterations")},
                         .overlap_threshold = given.number("overlap-threshold")};
  if (const auto id = given.count("overlap-id"); id && overlap) {
    problem.factor_name = fmt::format("{} {} {}", *id, overlap->info().rows, a->triangle);
  }

  const SolverResult result = run_eig(session, problem, [&](Communicator& workers, Index count) -> Sink& {
    vectors.open(workers, {Element::of(options.type), {matrix->info().rows, count}, Order::column_major});
    return *vectors.sink();
  });
  if (options.verify == Verify::full && vectors.wanted() && !result.values.empty()) {
    const auto written = vectors.read_back(session.reading());
    check_in_full(session, [&](Context& context) {
      CheckResult check = verify_eig(context, claim_of(*matrix, overlap.get(), options, result, written.get()));
      if (overlap && !check.passed) explain_pencil_failure(check, result.condition(), options.type);
      return check;
    });
  }
  values.store(result.values, options.type);
  call.commit({&vectors, &values});
}

}  // namespace

/// ScaLAPACK is not offered: it would start MPI in the caller's process.
Method method_in(const JobOptions& given) {
  constexpr std::array methods{Method::automatic, Method::direct, Method::vendor, Method::iterative};
  return methods.at(given.choice<std::size_t>("method", "auto|direct|vendor|iterative"));
}

void check_in_full(Session& session, const std::function<CheckResult(Context&)>& verify) {
  CheckResult check;
  session.run({}, [&](Context& context, int local_index) {
    const CheckResult mine = verify(context);
    if (local_index == 0) check = mine;
  });
  session.require_passed(check);
}

SolverResult run_eig(Session& session, Eigenproblem problem, const OpenEigenvectors& open_vectors) {
  if (problem.b != nullptr) require_overlap_for(problem.a.info(), problem.b->info(), problem.options.type);
  problem.options.generalized = problem.b != nullptr;
  SolverPlan plan;
  session.equip({&problem.a, problem.b}, problem.writes_files, [&](const Machine& machine) {
    plan = stoppable_plan(problem.options.method, may_stop(session),
                          [&] { return plan_eig(problem.a.info(), problem.options, machine); });
    return demand_of(plan);
  });
  return run_plan(session, plan, [&](Context& context, int local_index) {
    auto& kept = session.kept_factor(local_index, problem.factor_name);
    std::optional<Overlap> overlap;
    if (problem.b != nullptr) overlap.emplace(*problem.b, std::move(kept), !problem.factor_name.empty());
    const auto open = [&](Index count) -> Sink& { return open_vectors(context.workers(), count); };
    SolverResult result =
        solve_eig(context, problem.a, open, problem.options, plan, nullptr, overlap ? &*overlap : nullptr);
    if (overlap && !problem.factor_name.empty()) kept = overlap->factor;
    return result;
  });
}

SolverResult run_svd(Session& session, const Source& a, SvdOptions options, bool writes_files,
                     const std::function<SvdSinks(Index count)>& open_vectors) {
  SolverPlan plan;
  session.equip({&a}, writes_files, [&](const Machine& machine) {
    plan = stoppable_plan(options.method, may_stop(session), [&] { return plan_svd(a.info(), options, machine); });
    return demand_of(plan);
  });
  const SvdSinks sinks = open_vectors(options.largest.value_or(std::min(a.info().rows, a.info().cols)));
  return run_plan(session, plan, [&](Context& context, int) { return solve_svd(context, a, sinks, options, plan); });
}

extern "C" {

int eigenstream_eig(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                    const eigenstream_subset* subset, const char* options, eigenstream_array* values,
                    eigenstream_array* vectors) {
  return job_status(context, [&](Session& session) { eig_job(session, a, b, subset, options, values, vectors); });
}

}  // extern "C"
}  // namespace eigenstream::library
