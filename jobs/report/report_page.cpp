#include "jobs/report/report_page.hpp"

#include <fmt/core.h>

#include <numeric>

#include "jobs/report/summary.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --measured: #2f74c0; --planned: #9aa3ad; --rule: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.35rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 1.8rem 0 .4rem; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: .25rem .6rem .25rem 0; text-align: left; border-bottom: 1px solid var(--rule); }
tbody th { font-weight: normal; width: 11rem; }
.number { text-align: right; white-space: nowrap; width: 6.5rem; font-variant-numeric: tabular-nums; }
.bar { height: .45rem; margin: 2px 0 2px 1rem; max-width: calc(100% - 1rem); }
.measured { background: var(--measured); }
.planned { background: var(--planned); }
.key { display: inline-block; width: .6rem; height: .6rem; margin-right: .3rem; }
.failed { color: #d0342c; }
svg { width: 49%; min-width: 20rem; font-size: 12px; fill: currentColor; }
svg line { stroke: var(--rule); }
svg circle, svg rect { fill: var(--measured); }
)";

// A chart's size, and its plotting area within.
constexpr double chart_width = 440, chart_height = 280;
constexpr double left = 70, right = 425, top = 12, bottom = 235;

constexpr Index most_points = 400;
constexpr Index most_bins = 50;

std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : text) {
    html += std::string_view("&<>\"'").find(c) == text.npos ? std::string(1, c) : fmt::format("&#{};", int{c});
  }
  return html;
}

struct Axis {
  std::string_view title;
  double low = 0;
  double high = 0;
  bool counts = false;

  /// From 0 to 1. Halves keep the span finite at the ends of the range.
  double place(double value) const { return high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5; }

  /// Round numbers, each with its label.
  std::vector<std::pair<double, std::string>> ticks() const {
    const double rough = high / 4 - low / 4;
    const double largest = std::max(std::abs(low), std::abs(high));
    if (!(rough > std::max(largest * 1e-7, std::numeric_limits<double>::min())))
      return {{low, fmt::format("{:.7g}", low)}};
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double step = std::max(counts ? 1.0 : 0.0, decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : 2));
    const int digits = std::max(counts ? 9 : 4, 2 + static_cast<int>(std::log10(largest / step)));
    std::vector<std::pair<double, std::string>> ticks;
    for (Index k = std::llround(std::ceil(low / step)); static_cast<double>(k) * step <= high; ++k) {
      const double value = static_cast<double>(k) * step;
      ticks.emplace_back(value, fmt::format("{:.{}g}", value, digits));
    }
    return ticks;
  }
};

double across(double place) { return left + place * (right - left); }
double up(double place) { return bottom - place * (bottom - top); }

std::string chart(const Axis& x, const Axis& y, const std::string& marks) {
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">)", chart_width,
                                chart_height, y.title, x.title);
  for (const auto& [value, label] : x.ticks()) {
    svg += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/>)"
                       R"(<text x="{0:.1f}" y="{2}" dy="17" text-anchor="middle">{3}</text>)",
                       across(x.place(value)), top, bottom, label);
  }
  for (const auto& [value, label] : y.ticks()) {
    svg += fmt::format(R"(<line x1="{1}" x2="{2}" y1="{0:.1f}" y2="{0:.1f}"/>)"
                       R"(<text x="{1}" y="{0:.1f}" dx="-7" dy="4" text-anchor="end">{3}</text>)",
                       up(y.place(value)), left, right, label);
  }
  return svg + marks +
         fmt::format(R"svg(<text x="{}" y="{}" dy="-6" text-anchor="middle">{}</text>)svg"
                     R"svg(<text transform="translate(11 {}) rotate(-90)" text-anchor="middle">{}</text></svg>)svg",
                     across(0.5), chart_height, x.title, up(0.5), y.title);
}

std::string values_chart(const Spectrum& spectrum, const Axis& value_axis, std::string_view title) {
  const Index count = std::ssize(spectrum.values);
  const auto first = static_cast<double>(spectrum.first_index);
  const Axis numbers{title, first, first + static_cast<double>(count - 1), true};
  const Index points = std::min(count, most_points);
  std::string marks;
  for (Index point = 0; point < points; ++point) {
    const Index i = point * (count - 1) / std::max<Index>(points - 1, 1);
    marks +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2"/>)", across(numbers.place(first + static_cast<double>(i))),
                    up(value_axis.place(spectrum.values[i])));
  }
  return chart(numbers, value_axis, marks);
}

std::string histogram(const std::vector<double>& values, const Axis& value_axis) {
  std::vector<double> bins(std::clamp<Index>(std::ssize(values) / 10, 11, most_bins));
  const auto bin_count = static_cast<double>(bins.size());
  for (const double value : values) {
    ++bins[static_cast<std::size_t>(std::clamp(value_axis.place(value) * bin_count, 0.0, bin_count - 1))];
  }
  const Axis counts{"count", 0, std::ranges::max(bins), true};
  std::string marks;
  for (std::size_t i = 0; i < bins.size(); ++i) {
    const double y = up(counts.place(bins[i]));
    marks += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                         across(static_cast<double>(i) / bin_count), y, (right - left) / bin_count - 1, bottom - y);
  }
  return chart(value_axis, counts, marks);
}

std::string spectrum_section(const Spectrum& spectrum) {
  const auto& values = spectrum.values;
  if (values.empty() || !std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return "";
  const Axis value_axis{"value", std::ranges::min(values), std::ranges::max(values)};
  return fmt::format("<h2>Spectrum</h2>\n{}\n{}\n", values_chart(spectrum, value_axis, "number in the spectrum"),
                     histogram(values, value_axis));
}

/// The share of the variance that the largest values explain, singly and together.
std::string explained_section(const Outcome& outcome) {
  const auto detail = std::ranges::find(outcome.details, "values.explained", &Detail::key);
  if (detail == outcome.details.end()) return "";
  auto shares = std::get<std::vector<double>>(detail->value);
  if (shares.empty() || !std::ranges::all_of(shares, [](double share) { return std::isfinite(share); })) return "";
  std::ranges::sort(shares, std::greater{});
  for (double& share : shares) share *= 100;
  const std::string singly = values_chart({shares}, {"percent in each", 0, shares.front()}, "place from the largest");
  std::partial_sum(shares.begin(), shares.end(), shares.begin());
  return fmt::format("<h2>Explained variance</h2>\n{}\n{}\n", singly,
                     values_chart({shares}, {"percent so far", 0, 100}, "place from the largest"));
}

struct Figure {
  std::string name;
  double measured = 0;
  double planned = 0;
};

std::string comparison(std::string_view title, const std::vector<Figure>& figures, std::string (*format)(double)) {
  double largest = std::numeric_limits<double>::min();
  for (const Figure& figure : figures) largest = std::max({largest, figure.measured, figure.planned});
  std::string html =
      fmt::format(R"(<h2>{}</h2><table><thead><tr><th><th class="number"><span class="key measured"></span>measured)"
                  R"(<th class="number"><span class="key planned"></span>planned<th><tbody>)",
                  title);
  for (const Figure& figure : figures) {
    html += fmt::format(R"(<tr><th>{}<td class="number">{}<td class="number">{}<td>)"
                        R"(<div class="bar measured" style="width:{:.1f}%"></div>)"
                        R"(<div class="bar planned" style="width:{:.1f}%"></div>)",
                        escaped(figure.name), format(figure.measured), format(figure.planned),
                        95 * figure.measured / largest, 95 * figure.planned / largest);
  }
  return html + "</table>\n";
}

std::string against_plan(const Report& report) {
  std::vector<Figure> stages;
  for (const StageTime& stage : report.stages) {
    const auto planned = std::ranges::find(report.plan.stages, stage.name, &StageEstimate::name);
    stages.push_back({stage.name, stage.seconds, planned == report.plan.stages.end() ? 0 : planned->seconds});
  }
  stages.push_back({"whole run", report.seconds, report.plan.seconds});
  const auto used = [&](const char* name, Index Usage::* member) {
    return Figure{name, static_cast<double>(report.usage.*member), static_cast<double>(report.plan.usage.*member)};
  };
  // The plan's figure is a worker's, and the measured one a rank's.
  Figure host = used("host", &Usage::host_peak);
  host.planned *= static_cast<double>(ceil_div(report.machine.workers, report.ranks));
  const auto bytes = [](double count) { return format_bytes(static_cast<Index>(count)); };
  return comparison("Time", stages, format_seconds) +
         comparison("Peak memory", {used("device", &Usage::device_peak), host}, bytes) +
         comparison("Transfers",
                    {used("to the device", &Usage::to_device), used("from the device", &Usage::from_device),
                     used("read from disk", &Usage::disk_read), used("written to disk", &Usage::disk_written)},
                    bytes);
}

}  // namespace

std::string report_page(const Report& report) {
  const Outcome& outcome = report.outcome.value();
  const Resources& worker = report.machine.worker;
  Rows rows = result_rows(report);
  rows.emplace_back("devices", describe_devices(report));
  rows.emplace_back("budgets", fmt::format("{} on each device, {} on the host for each",
                                           format_bytes(worker.device_bytes), format_bytes(worker.host_bytes)));
  std::string facts;
  for (const auto& [label, text] : rows) facts += fmt::format("<tr><th>{}<td>{}\n", label, escaped(text));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="eigenstream {0}">
<title>{1}</title>
<style>{2}</style>
<h1>{3}{1}</h1>
<table><tbody>
{4}</table>
{5}{6}</html>
)",
                     version(), escaped(headline(report)), style,
                     report.code == ExitCode::ok ? "" : R"(<span class="failed">Failed:</span> )", facts,
                     outcome.spectrum ? spectrum_section(*outcome.spectrum) + explained_section(outcome) : "",
                     against_plan(report));
}

}  // namespace eigenstream
