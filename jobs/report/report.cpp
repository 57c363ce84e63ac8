#include "jobs/report/report.hpp"

#include <nlohmann/json.hpp>

#include "jobs/solve/choices.hpp"

namespace eigenstream {
namespace {

using Json = nlohmann::ordered_json;

/// Later releases may add keys without changing it.
constexpr int report_format_version = 1;

/// File names need not be UTF-8, but JSON must be.
std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

void add_usage(Json& json, const Usage& usage) {
  json["memory"] = {{"device_peak", usage.device_peak}, {"host_peak", usage.host_peak}};
  json["bytes"] = {{"to_device", usage.to_device},
                   {"from_device", usage.from_device},
                   {"disk_read", usage.disk_read},
                   {"disk_written", usage.disk_written},
                   {"network", usage.network}};
}

template <class Stages>
Json times(double total, const Stages& stages) {
  Json json{{"total", total}, {"stages", Json::object()}};
  for (const auto& stage : stages) json["stages"][stage.name] = stage.seconds;
  return json;
}

/// The keys that it shares with the report mean the same in both.
Json describe_plan(const Plan& plan) {
  Json json{{"streamed", plan.streamed}, {"seconds", times(plan.seconds, plan.stages)}};
  add_usage(json, plan.usage);
  json["scratch_bytes"] = plan.scratch_bytes;
  json["checkpoint_bytes"] = plan.checkpoint_bytes;
  json["result_bytes"] = plan.result_bytes;
  for (const auto& stage : plan.stages) json["flops"][stage.name] = stage.flops;
  if (!plan.dense_because.empty()) json["dense_because"] = plan.dense_because;
  for (const auto& [name, size] : plan.blocking) json["blocking"][name] = size;
  return json;
}

Json describe_job(const Report& report) {
  const Resources& worker = report.machine.worker;
  const MatrixInfo& matrix = report.matrix;
  return {
      {"format_version", report_format_version},
      {"version", version()},
      {"command", report.command},
      {"input", {{"name", matrix.name}, {"format", matrix.format}, {"rows", matrix.rows}, {"columns", matrix.cols}}},
      {"dtype", name_of(report.plan.type)},
      {"method", report.plan.method},
      {"device", worker.kind == DeviceKind::cuda ? "cuda" : "cpu"},
      {"device_name", report.device_name},
      {"devices", report.machine.workers},
      {"ranks", report.ranks},
      {"nodes", report.nodes},
      {"transport", transport_names.name_of(report.machine.worker.transport)},
      {"budgets", {{"device", worker.device_bytes}, {"host", worker.host_bytes}, {"threads", worker.threads}}}};
}

/// A report that has an overlap matrix and no list of passes had one, which was not scaled.
std::vector<Pass> passes_in(const Json& json, const StoredReport& stored) {
  std::vector<Pass> passes;
  if (json.contains("passes")) {
    const Json& table = json.at("passes");
    for (std::size_t i = 0; i < table.at("end").size(); ++i) {
      const auto cell = [&](const char* column) -> const Json& { return table.at(column).at(i); };
      passes.push_back({cell("end").get<Index>(), cell("shift").get<double>(), cell("scaled").get<Index>(),
                        cell("condition").get<double>(), cell("matrix_norm").get<double>(),
                        cell("overlap_norm").get<double>()});
    }
  } else if (json.contains("overlap")) {
    passes.push_back({.end = stored.value_count,
                      .condition = json.at("overlap").at("condition").get<double>(),
                      .matrix_norm = stored.norm,
                      .overlap_norm = json.at("overlap").at("norm").get<double>()});
  }
  return passes;
}

}  // namespace

std::string_view version() { return EIGENSTREAM_VERSION; }

std::string_view status_of(ExitCode code) {
  if (code == ExitCode::ok) return "ok";
  return code == ExitCode::interrupted ? "interrupted" : "failed";
}

std::string plan_json(const Report& report) {
  Json json = describe_job(report);
  json["plan"] = describe_plan(report.plan);
  return to_text(json);
}

std::string report_json(const Report& report) {
  Json json = describe_job(report);
  json["status"] = status_of(report.code);
  json["exit_code"] = static_cast<int>(report.code);
  if (!report.error.empty()) json["error"] = report.error;
  json["resumed"] = report.resumed;
  json["seconds"] = times(report.seconds, report.stages);
  add_usage(json, report.usage);
  json["checks"] = {{"residual", nullptr}, {"orthogonality", nullptr}};
  if (const auto& outcome = report.outcome) {
    json["checks"] = {{"residual", or_null(outcome->check.residual)},
                      {"orthogonality", or_null(outcome->check.orthogonality)},
                      {"bound", outcome->check.bound}};
    if (const auto& spectrum = outcome->spectrum) {
      json["values"] = {{"count", spectrum->values.size()},
                        {"first_index", spectrum->first_index},
                        {"matrix_norm", spectrum->norm},
                        {"error_estimate", spectrum->error_estimate},
                        {"below_error", spectrum->below_error}};
    }
    for (const Detail& detail : outcome->details) {
      std::string pointer = '/' + detail.key;
      std::ranges::replace(pointer, '.', '/');
      std::visit([&](const auto& value) { json[Json::json_pointer(pointer)] = value; }, detail.value);
    }
  }
  json["files"] = report.files;
  json["plan"] = describe_plan(report.plan);
  json["job"] = report.job;
  return to_text(json);
}

std::optional<StoredReport> parse_report(const std::string& text) {
  try {
    const Json json = Json::parse(text);
    if (json.at("format_version").get<int>() > report_format_version) return std::nullopt;
    StoredReport stored{.ok = json.at("status") == status_of(ExitCode::ok), .files = json.at("files").get<FileList>()};
    stored.job = json.at("job").get<JobKey>();
    stored.bound = json.value("/checks/bound"_json_pointer, 0.0);
    stored.failed_items = json.value("/items/failed"_json_pointer, Index{0});
    stored.frames = json.value("/frames/count"_json_pointer, Index{0});
    if (stored.ok && json.contains("values")) {
      stored.single =
          json.at("dtype") == name_of(ScalarType::float32) || json.at("dtype") == name_of(ScalarType::complex64);
      stored.value_count = json.at("values").at("count").get<Index>();
      const Json& norm = json.at("values").at("matrix_norm");
      stored.norm = json.value("/overlap/matrix_norm"_json_pointer, norm.is_number() ? norm.get<double>() : 0);
      stored.tolerance = json.value("/iteration/tolerance"_json_pointer, 0.0);
      stored.passes = passes_in(json, stored);
      stored.left_out = json.value("/overlap/left_out"_json_pointer, Index{0});
    }
    return stored;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace eigenstream
