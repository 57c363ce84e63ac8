#include "jobs/solve/spectral.hpp"

#include <fmt/core.h>

#include "jobs/solve/values.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "solver/plan/demand.hpp"

namespace eigenstream {
namespace {

// In the order of the enumerations.
constexpr std::string_view method_names = "auto|direct|vendor|scalapack|iterative";
constexpr std::string_view verify_names = "probe|full|none";
constexpr std::string_view triangle_names = "|lower|upper";

std::string method_name(Method method) {
  return std::string(split_at(method_names, '|').at(static_cast<std::size_t>(method)));
}

NpySink start_vector_file(const std::filesystem::path& path, Index rows, Index cols, ScalarType type, bool resuming,
                          bool transposed) {
  try {
    if (resuming) return {path, rows, cols, type, NpySink::Start::attach, transposed};
  } catch (const Error&) {
    std::filesystem::remove(partial_path(path));
  }
  return {path, rows, cols, type, NpySink::Start::fresh, transposed};
}

void add_iteration(const IterationRecord& record, const CheckResult& check, Outcome& outcome) {
  outcome.rows.emplace_back("iterations",
                            fmt::format("{}, in {} passes over the matrix", record.iterations, record.passes));
  outcome.details = {{"iteration.count", record.iterations},
                     {"iteration.passes", record.passes},
                     {"iteration.tolerance", check.bound},
                     {"iteration.residuals", record.residuals}};
}

void add_passes(const SolverResult& result, Outcome& outcome) {
  if (result.passes.size() > 1 && !result.values.empty()) {
    outcome.rows.emplace_back("passes",
                              fmt::format("{}, as the values differ greatly in size; the first is within {:.1e}",
                                          result.passes.size(), result.errors.front()));
  }
  const auto add = [&]<class Field>(const char* key, Field Pass::* field) {
    std::vector<Field> column;
    for (const Pass& pass : result.passes) column.push_back(pass.*field);
    outcome.details.push_back({key, std::move(column)});
  };
  add("passes.end", &Pass::end);
  add("passes.shift", &Pass::shift);
  add("passes.scaled", &Pass::scaled);
  add("passes.condition", &Pass::condition);
  add("passes.matrix_norm", &Pass::matrix_norm);
  add("passes.overlap_norm", &Pass::overlap_norm);
}

void add_overlap(const SolverResult& result, Outcome& outcome) {
  const bool shifted = std::ranges::any_of(result.passes, [](const Pass& pass) { return pass.shift > 0; });
  std::string text = fmt::format("{} condition number is about {:.1e}",
                                 shifted ? "A + s B was factored, and its" : "its", result.condition());
  if (result.left_out > 0) text += fmt::format(", without the {} direction(s) below the threshold", result.left_out);
  outcome.rows.emplace_back("overlap", text);
  outcome.details.insert(outcome.details.end(), {{"overlap.condition", result.condition()},
                                                 {"overlap.norm", result.overlap_norm},
                                                 {"overlap.matrix_norm", result.matrix_norm},
                                                 {"overlap.left_out", result.left_out}});
}

}  // namespace

Method method_of(const Arguments& arguments) {
  return static_cast<Method>(parse_choice(arguments.text("method"), method_names));
}

Verify verify_of(const Arguments& arguments) {
  return static_cast<Verify>(parse_choice(arguments.text("verify"), verify_names));
}

Triangle triangle_of(const Arguments& arguments) {
  return static_cast<Triangle>(parse_choice(arguments.text("triangle"), triangle_names));
}

IterationLimits limits_of(const Arguments& arguments) {
  IterationLimits limits{.max_iterations = arguments.integer("max-iterations")};
  if (arguments.has("tolerance")) limits.tolerance = parse_positive(arguments.text("tolerance"));
  return limits;
}

std::optional<double> threshold_of(const Arguments& arguments) {
  if (!arguments.has("overlap-threshold")) return std::nullopt;
  if (!arguments.has("overlap"))
    throw usage_error("--overlap-threshold applies to an overlap matrix", "give --overlap too");
  return parse_positive(arguments.text("overlap-threshold"));
}

ScalarType working_type(const Arguments& arguments, ScalarType natural) {
  const bool single = arguments.has("precision") ? arguments.text("precision") == "single" : is_single(natural);
  return make_scalar_type(is_complex_type(natural), single);
}

ScalarType common_type(ScalarType a, ScalarType b) {
  return make_scalar_type(is_complex_type(a) || is_complex_type(b), is_single(a) && is_single(b));
}

Plan job_plan(const SolverPlan& plan, ScalarType type) {
  Plan result{.method = method_name(plan.method),
              .type = type,
              .streamed = plan.streamed,
              .usage = plan.usage,
              .scratch_bytes = plan.scratch_bytes,
              .checkpoint_bytes = plan.checkpoint_bytes,
              .stages = plan.stages,
              .seconds = plan.seconds(),
              .demand = demand_of(plan)};
  const Blocking& sizes = plan.blocking;
  if (plan.method == Method::iterative)
    result.blocking = {{"tile", sizes.tile}, {"width", sizes.width}, {"basis", sizes.basis}};
  if (plan.method != Method::direct) return result;
  result.blocking = {{"tile", sizes.tile},   {"wide_band", sizes.wide_band}, {"band", sizes.band},
                     {"block", sizes.block}, {"chunk", sizes.chunk},         {"leaf", sizes.leaf},
                     {"slab", sizes.slab}};
  if (sizes.panel > 0) result.blocking.emplace_back("panel", sizes.panel);
  return result;
}

NpySink open_vector_file(Communicator& workers, const std::filesystem::path& path, Index rows, Index cols,
                         ScalarType type, const ResumePoint& resume, bool transposed) {
  std::optional<NpySink> started;
  if (workers.rank() == 0)
    started.emplace(
        start_vector_file(path, rows, cols, type, resume.phase == Phase::vectors || resume.written > 0, transposed));
  workers.barrier();
  if (!started) started.emplace(path, rows, cols, type, NpySink::Start::attach, transposed);
  if (workers.size() > 1) started->share();
  return std::move(*started);
}

Outcome assess(SolverResult result, bool generalized) {
  Outcome outcome{.check = result.check, .method = method_name(result.method)};
  if (result.iteration) add_iteration(*result.iteration, result.check, outcome);
  if (generalized) add_overlap(result, outcome);
  if (!result.passes.empty()) add_passes(result, outcome);
  const double error = result.errors.empty() ? 0 : std::ranges::max(result.errors);
  const Index below = result.below_error();
  outcome.spectrum = {std::move(result.values), result.indices.begin, result.norm, error, below};
  return outcome;
}

void add_explained(Outcome& outcome, std::vector<double> shares) {
  constexpr std::size_t most_listed = 5;
  std::vector<double> largest = shares;
  std::ranges::sort(largest, std::greater{});
  std::string text;
  double total = 0;
  for (std::size_t k = 0; k < largest.size(); total += largest[k++]) {
    if (k < most_listed) text += fmt::format("{}{:.1f}%", k == 0 ? "" : ", ", 100 * largest[k]);
  }
  if (!largest.empty()) {
    outcome.rows.emplace_back("explained", fmt::format("{}{} of the variance; {:.1f}% in all", text,
                                                       largest.size() > most_listed ? ", ..." : "", 100 * total));
  }
  outcome.details.push_back({"values.explained", std::move(shares)});
}

}  // namespace eigenstream
