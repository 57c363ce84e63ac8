#include "jobs/solve/assess.hpp"

#include <fmt/core.h>

#include "jobs/solve/choices.hpp"
#include "ooc/core/units.hpp"
#include "solver/plan/demand.hpp"

namespace eigenstream {
namespace {

void add_iteration(const IterationRecord& record, const CheckResult& check, Outcome& outcome) {
  outcome.rows.emplace_back("iterations",
                            fmt::format("{}, in {} passes over the matrix", record.iterations, record.passes));
  outcome.details = {{"iteration.count", record.iterations},
                     {"iteration.passes", record.passes},
                     {"iteration.tolerance", check.bound},
                     {"iteration.residuals", record.residuals}};
  outcome.figures["iterations"] = static_cast<double>(record.iterations);
  if (!record.storage.empty()) {
    outcome.rows.emplace_back("storage", record.storage);
    outcome.details.push_back({"sparse.storage", record.storage});
  }
  if (record.factor_bytes == 0) return;
  outcome.rows.emplace_back(
      "factor", fmt::format("{} of host memory, at the shift {:.3g}", format_bytes(record.factor_bytes), record.shift));
  outcome.details.push_back({"sparse.factor_bytes", record.factor_bytes});
  outcome.details.push_back({"sparse.shift", record.shift});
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
  outcome.figures["overlap_condition"] = result.condition();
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

std::string storage_name(Storage storage) { return std::string(storage_choices.name_of(storage)); }

std::string describe_trial(const StorageTrial& trial, Storage chosen) {
  std::string text = fmt::format("{:<5}", storage_name(trial.storage));
  if (trial.bytes > 0)
    text += fmt::format("{:>10}, {:.2f} stored for each entry", format_bytes(trial.bytes), trial.padding);
  if (trial.seconds > 0) text += fmt::format(", {:.3g} ms a product", 1e3 * trial.seconds);
  if (!trial.why_not.empty()) text += fmt::format(" (left out: {})", trial.why_not);
  return text + (trial.storage == chosen ? "  <- used" : "");
}

std::string describe_cg_failure(const CgResult& result, const CgColumn& column, bool single,
                                std::string_view last_iterate) {
  std::string state = fmt::format(
      "cg did not converge{}: after {} iterations the relative residual is {:.2g}, and the tolerance {:.2g}",
      result.columns.size() > 1 ? fmt::format(" for right-hand side {}", &column - result.columns.data()) : "",
      column.iterations, column.residual, result.tolerance);
  if (column.residual <= result.tolerance && column.scaled_residual > scaled_tolerance_factor * result.tolerance) {
    state +=
        fmt::format(", but with each row divided by its diagonal entry the residual is {:.2g}", column.scaled_residual);
  }
  const char* more_digits = "use --precision mixed or double";
  if (column.end == CgEnd::stagnated) {
    return fmt::format("{}; rounding errors keep it there, so raise --tolerance{}{}", state, single ? ", or " : "",
                       single ? more_digits : "");
  }
  if (column.end == CgEnd::broke_down) {
    return fmt::format(
        "{}; the matrix is not positive definite to the working precision, or numbers are out of its "
        "range, so {}",
        state, single ? more_digits : "check the matrix and its scale");
  }
  return fmt::format(
      "{}; raise --max-iterations, going on with --initial from {}, or try another --preconditioner, and check that "
      "the matrix is not singular",
      state, last_iterate);
}

}  // namespace

Plan job_plan(const SolverPlan& plan, ScalarType type) {
  Plan result{.method = std::string(method_choices.name_of(plan.method)),
              .type = type,
              .streamed = plan.streamed,
              .dense_because = plan.dense_because,
              .usage = plan.usage,
              .scratch_bytes = plan.scratch_bytes,
              .checkpoint_bytes = plan.checkpoint_bytes,
              .stages = plan.stages,
              .seconds = plan.seconds(),
              .demand = demand_of(plan)};
  const Blocking& sizes = plan.blocking;
  if (plan.method == Method::iterative)
    result.blocking = {{"tile", sizes.tile}, {"width", sizes.width}, {"basis", sizes.basis}};
  if (plan.method == Method::sparse) result.blocking = {{"width", sizes.width}, {"basis", sizes.basis}};
  if (plan.method != Method::direct) return result;
  result.blocking = {{"tile", sizes.tile},   {"wide_band", sizes.wide_band}, {"band", sizes.band},
                     {"block", sizes.block}, {"chunk", sizes.chunk},         {"leaf", sizes.leaf},
                     {"slab", sizes.slab}};
  if (sizes.panel > 0) result.blocking.emplace_back("panel", sizes.panel);
  if (sizes.look_ahead) result.blocking.emplace_back("look_ahead", 1);
  if (sizes.narrowing_convoy > 0) result.blocking.emplace_back("narrowing_convoy", sizes.narrowing_convoy);
  if (sizes.chase_convoy > 0) result.blocking.emplace_back("chase_convoy", sizes.chase_convoy);
  return result;
}

Outcome assess(SolverResult result, bool generalized) {
  Outcome outcome{.check = result.check,
                  .method = std::string(method_choices.name_of(result.method)),
                  .figures = {{"first_index", static_cast<double>(result.indices.begin)}, {"norm", result.norm}}};
  if (result.iteration) add_iteration(*result.iteration, result.check, outcome);
  if (generalized) add_overlap(result, outcome);
  if (!result.passes.empty()) add_passes(result, outcome);
  const double error = result.errors.empty() ? 0 : std::ranges::max(result.errors);
  const Index below = result.below_error();
  outcome.spectrum = {std::move(result.values), result.indices.begin, result.norm, error, below};
  return outcome;
}

Outcome assess(const batch::Summary& summary) {
  std::vector<Index> named;
  for (const batch::Failure& failure : summary.first_failures) named.push_back(failure.item);
  return {
      .check = {.bound = summary.bound, .residual = summary.residual, .orthogonality = summary.orthogonality},
      .failure = describe_failures(summary),
      .rows = {{"items", fmt::format("{} good, {} failed", summary.count - summary.failed, summary.failed)}},
      .details = {{"items.count", summary.count}, {"items.failed", summary.failed}, {"items.first_failed", named}},
      .figures = {{"failed", static_cast<double>(summary.failed)}, {"redone", static_cast<double>(summary.redone)}}};
}

Outcome assess(const CgResult& result, const CgOptions& options, std::string_view last_iterate) {
  const std::string preconditioner(preconditioner_choices.name_of(options.preconditioner));
  const auto& columns = result.columns;
  const auto failed =
      std::ranges::find_if(columns, [](const CgColumn& column) { return column.end != CgEnd::converged; });
  const CgColumn& longest = *std::ranges::max_element(columns, {}, &CgColumn::iterations);
  const CgColumn& shown = failed != columns.end() ? *failed : longest;
  Outcome outcome{.check = {failed == columns.end(), result.tolerance, shown.residual}, .streamed = result.streamed};
  if (!outcome.check.passed)
    outcome.failure = describe_cg_failure(result, shown, is_single(options.type), last_iterate);
  const auto converged = std::ranges::count(columns, CgEnd::converged, &CgColumn::end);
  outcome.figures = {{"failed", static_cast<double>(std::ssize(columns) - converged)},
                     {"iterations", static_cast<double>(longest.iterations)}};
  std::vector<Index> iterations;
  std::vector<double> residuals;
  std::vector<double> scaled_residuals;
  for (const CgColumn& column : columns) {
    iterations.push_back(column.iterations);
    residuals.push_back(column.residual);
    scaled_residuals.push_back(column.scaled_residual);
    outcome.check.residual = std::max(*outcome.check.residual, column.residual);
  }
  outcome.details = {{"cg.entries", result.entries},
                     {"cg.preconditioner", preconditioner},
                     {"cg.shift", result.shift},
                     {"cg.storage", storage_name(result.storage)},
                     {"cg.iterations", shown.iterations},
                     {"cg.single_iterations", shown.single_iterations},
                     {"cg.residual_history", shown.history},
                     {"cg.columns.iterations", iterations},
                     {"cg.columns.residuals", residuals},
                     {"cg.columns.scaled_residuals", scaled_residuals}};
  for (const StorageTrial& trial : result.trials) {
    outcome.rows.emplace_back(outcome.rows.empty() ? "storage" : "", describe_trial(trial, result.storage));
    const std::string key = "cg.formats." + storage_name(trial.storage);
    if (trial.bytes > 0) outcome.details.push_back({key + ".bytes", trial.bytes});
    if (trial.seconds > 0) outcome.details.push_back({key + ".seconds", trial.seconds});
    if (!trial.why_not.empty()) outcome.details.push_back({key + ".left_out", trial.why_not});
  }
  outcome.rows.emplace_back(
      "preconditioner",
      preconditioner + (result.shift > 0 ? fmt::format(", of A + {:.3g} diag(A)", result.shift) : std::string()));
  outcome.rows.emplace_back(
      "iterations",
      fmt::format("{}{}{}", columns.size() > 1 ? "up to " : "", longest.iterations,
                  options.mixed ? fmt::format(", {} of them in single precision", longest.single_iterations) : ""));
  return outcome;
}

void add_explained(Outcome& outcome, std::vector<double> shares) {
  constexpr std::size_t most_listed = 5;
  std::vector<double> largest = shares;
  std::ranges::sort(largest, std::greater{});
  // Only rounding makes one negative.
  for (double& share : largest) share = std::max(0.0, share);
  std::string text;
  double total = 0;
  for (std::size_t k = 0; k < largest.size(); total += largest[k++]) {
    if (k < most_listed) text += fmt::format("{}{:.1f}%", k == 0 ? "" : ", ", 100 * largest[k]);
  }
  if (!largest.empty()) {
    outcome.rows.emplace_back("explained", fmt::format("{}{} of the variance; {:.1f}% in all", text,
                                                       largest.size() > most_listed ? ", ..." : "", 100 * total));
  }
  outcome.spectrum.value().explained = shares;
  outcome.details.push_back({"values.explained", std::move(shares)});
}

}  // namespace eigenstream
