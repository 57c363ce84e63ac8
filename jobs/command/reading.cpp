#include "jobs/command/reading.hpp"

#include <fmt/core.h>

#include "jobs/command/commands.hpp"
#include "jobs/report/console.hpp"
#include "jobs/solve/values.hpp"
#include "mpi/placement.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream {

Hints hints_of(const Arguments& arguments) {
  if (find_option(arguments.command(), "input-format") == nullptr) return {};
  const auto place = [&](std::string_view name) {
    return parse_choice(arguments.text(name), arguments.option(name).value);
  };
  Hints hints{.offset = arguments.integer("offset"),
              .header_lines = arguments.integer("header-lines"),
              .label_columns = arguments.integer("label-columns")};
  hints.flatten = find_option(arguments.command(), "flatten") != nullptr && arguments.has("flatten");
  if (find_option(arguments.command(), "count-axis") != nullptr && arguments.has("count-axis")) {
    hints.count_last = arguments.text("count-axis") == "last";
  }
  if (arguments.has("snapshot-axis")) hints.snapshot_axis = arguments.integer("snapshot-axis");
  if (arguments.has("variable")) hints.variable = arguments.text("variable");
  if (arguments.has("input-format")) hints.format = static_cast<Format>(place("input-format"));
  if (arguments.has("order")) hints.order = arguments.text("order") == "C" ? Order::row_major : Order::column_major;
  if (arguments.has("packed")) hints.packed = arguments.text("packed") == "lower" ? Part::lower : Part::upper;
  if (arguments.has("delimiter")) hints.delimiter = ",;\t |"[place("delimiter")];
  if (arguments.has("decimal")) hints.decimal_point = ".,"[place("decimal")];
  if (arguments.has("shape")) {
    hints.shape = parse_dimensions(arguments.text("shape"));
    if (hints.shape.empty()) {
      throw usage_error(fmt::format("--shape: {} is not a shape", quote(arguments.text("shape"))),
                        "write it like 5000x5000");
    }
  }
  if (arguments.has("dtype")) {
    hints.element = parse_element(arguments.text("dtype"));
    if (!hints.element) {
      throw usage_error(fmt::format("--dtype: {} is not a type that is read", quote(arguments.text("dtype"))),
                        "name it as NumPy does: float32, float64, complex128, int16, or '>f8' for big-endian");
    }
  }
  return hints;
}

ReadOptions reading_for(const Arguments& arguments, const Resources& worker, const std::filesystem::path& scratch) {
  return {worker.threads, worker.host_bytes / reader_share, scratch, hints_of(arguments)};
}

std::vector<ReadOptions> share_reading(const std::vector<std::string>& inputs, const ReadOptions& reading) {
  const auto fits = [&](const std::string& input) {
    try {
      format_of(input, reading.hints);
    } catch (const Error&) {
      return false;  // it is reported when the input is opened
    }
    return true;
  };
  const auto described = std::ranges::find_if(inputs, fits);
  std::vector shares(inputs.size(), ReadOptions{reading.threads,
                                                reading.host_bytes / 8,
                                                reading.scratch,
                                                {.count_last = reading.hints.count_last},
                                                reading.log});
  shares.front().host_bytes = reading.host_bytes - (std::ssize(inputs) - 1) * (reading.host_bytes / 8);
  shares[described == inputs.end() ? 0 : described - inputs.begin()].hints = reading.hints;
  return shares;
}

ReadOptions reading_alone(const Arguments& arguments, const std::filesystem::path& usual_scratch) {
  ResourceRequest request{.device = DeviceKind::cpu};
  if (const auto threads = arguments.integer("threads")) request.threads = narrow(*threads);
  SelfCommunicator self;
  const Resources resources = place_workers(self, request).smallest;
  return {resources.threads, arguments.integer("host-memory").value_or(resources.host_bytes) / 2,
          arguments.has("scratch") ? std::filesystem::path(arguments.text("scratch")) : usual_scratch,
          hints_of(arguments), log_line};
}

}  // namespace eigenstream
