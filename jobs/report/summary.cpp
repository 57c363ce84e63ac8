#include "jobs/report/summary.hpp"

#include <fmt/core.h>

#include "jobs/solve/values.hpp"
#include "ooc/core/printable.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

std::string row(std::string_view label, const std::string& text) { return fmt::format("  {:<15}{}\n", label, text); }

std::string dense_row(const Plan& plan) {
  return plan.dense_because.empty() ? "" : row("sparse input", "is made dense, since " + plan.dense_because);
}

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string usage_rows(const Report& report, const Usage& usage) {
  const Resources& worker = report.machine.worker;
  return row("devices", describe_devices(report)) +
         row("device memory",
             fmt::format("{} of {}", format_bytes(usage.device_peak), format_bytes(worker.device_bytes))) +
         row("host memory", format_bytes(usage.host_peak)) +
         row("bytes moved", fmt::format("{} to the device, {} from it; {} read from disk, {} written",
                                        format_bytes(usage.to_device), format_bytes(usage.from_device),
                                        format_bytes(usage.disk_read), format_bytes(usage.disk_written)));
}

template <class Stages>
std::string time_rows(std::string_view label, double total, const Stages& stages) {
  std::string rows = row(label, format_seconds(total));
  for (const auto& stage : stages)
    rows += row("", fmt::format("  {:<24}{:>12}", stage.name, format_seconds(stage.seconds)));
  return rows;
}

std::string describe_values(const Spectrum& spectrum) {
  const auto& values = spectrum.values;
  if (values.empty()) return "none";
  if (values.size() == 1) return fmt::format("1, number {}: {:.9g}", spectrum.first_index, values.front());
  return fmt::format("{}, numbers {} to {}, from {:.9g} to {:.9g}", values.size(), spectrum.first_index,
                     spectrum.first_index + std::ssize(values) - 1, values.front(), values.back());
}

}  // namespace

std::string headline(const Report& report) {
  const Plan& plan = report.plan;
  const std::string size =
      plan.subject.empty() ? fmt::format("{} x {}", report.matrix.rows, report.matrix.cols) : plan.subject;
  return fmt::format("{} of {} ({}, {}) by the {} method, {}", report.command, printable(report.matrix.name), size,
                     name_of(plan.type), plan.method, plan.streamed ? "streamed" : "resident");
}

std::string describe_devices(const Report& report) {
  return fmt::format("{} x {}, in {} on {}", report.machine.workers, report.device_name, counted(report.ranks, "rank"),
                     counted(report.nodes, "node"));
}

std::string describe_check(const CheckResult& check) {
  if (!check.residual && !check.orthogonality) return check.passed ? "none was made" : "FAILED";
  std::string text = check.passed ? "passed:" : "FAILED:";
  if (check.residual) text += fmt::format(" residual {:.1e},", *check.residual);
  if (check.orthogonality) text += fmt::format(" orthogonality {:.1e},", *check.orthogonality);
  return text + fmt::format(" against a bound of {:.1e}", check.bound);
}

Rows result_rows(const Report& report) {
  const Outcome& outcome = report.outcome.value();
  Rows rows;
  if (outcome.spectrum) rows.emplace_back("values", describe_values(*outcome.spectrum));
  rows.insert(rows.end(), outcome.rows.begin(), outcome.rows.end());
  rows.emplace_back("check", describe_check(outcome.check));
  if (!outcome.check.passed || !outcome.spectrum) return rows;
  const Spectrum& spectrum = *outcome.spectrum;
  rows.emplace_back("absolute error", fmt::format("about {:.1e} in each value; smaller than that: {}",
                                                  spectrum.error_estimate, counted(spectrum.below_error, "value")));
  if (spectrum.below_error > 0) {
    const char* advice = is_single(report.plan.type) ? "; --precision double may resolve them" : "";
    rows.emplace_back("", fmt::format("those cannot be told from zero{}", advice));
  }
  return rows;
}

std::string plan_text(const Report& report) {
  const Plan& plan = report.plan;
  return fmt::format("Plan: {}\n", headline(report)) + dense_row(plan) + usage_rows(report, plan.usage) +
         row("scratch", fmt::format("{} for each device", format_bytes(plan.scratch_bytes))) +
         row("checkpoints", plan.checkpoint_bytes > 0 ? "up to " + format_bytes(plan.checkpoint_bytes) : "none") +
         row("result", (plan.result_is_bound ? "at most " : "") + format_bytes(plan.result_bytes)) +
         time_rows("estimated time", plan.seconds, plan.stages);
}

std::string summary_text(const Report& report, const std::string& directory) {
  std::string text = fmt::format("{}: {}\n", report.code == ExitCode::ok ? "Done" : "Failed", headline(report)) +
                     usage_rows(report, report.usage) + time_rows("time", report.seconds, report.stages);
  for (const auto& [label, says] : result_rows(report)) text += row(label, says);
  std::string files;
  for (const auto& [name, bytes] : report.files) files += name + ", ";
  return text + row("files", fmt::format("{0}{1}.json and {1}.html in {2}", files,
                                         report.beside_earlier ? "report.rejected" : "report", printable(directory)));
}

}  // namespace eigenstream
