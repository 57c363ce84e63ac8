// The inspect command: how an input is understood, and what would keep it from being solved.
#include <fmt/core.h>

#include "jobs/command/commands.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/report/console.hpp"
#include "ooc/comm/communicator.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/input/survey.hpp"

namespace eigenstream {
namespace {

std::string at(Place place) { return fmt::format("at row {}, column {} (from 1)", place.row + 1, place.col + 1); }

std::string describe_asymmetry(const MatrixInfo& matrix, const Survey& found) {
  if (matrix.rows != matrix.cols) return "not square";
  if (found.asymmetry == 0) return "0";
  return fmt::format("{:.6g} ({:.3g} of the largest entry) {}", found.asymmetry, found.asymmetry / found.largest,
                     at(found.most_asymmetric));
}

void inspect(const Arguments& arguments, Communicator& processes) {
  if (processes.rank() != 0) return;
  const auto line = [](std::string_view title, const std::string& value) {
    print(fmt::format("{:<12}{}\n", title, value));
  };
  const ReadOptions reading = reading_alone(arguments, {});
  const auto source = open_source(arguments.operands().front(), reading);
  const MatrixInfo& matrix = source->info();
  line("input", matrix.name);
  line("format", matrix.storage.empty() ? matrix.format : fmt::format("{} ({})", matrix.format, matrix.storage));
  line("shape", fmt::format("{} x {}", matrix.rows, matrix.cols));
  line("type", fmt::format("{} ({} in memory)", name_of(matrix.type),
                           format_bytes(matrix.rows * matrix.cols * size_of(matrix.type))));
  if (!matrix.row_labels.empty()) {
    line("labels", fmt::format("{} to {}", quote(matrix.row_labels.front()), quote(matrix.row_labels.back())));
  }

  const Survey found = survey(*source, reading.threads, reading.host_bytes);
  line("norm", fmt::format("{:.12g} (Frobenius)", found.norm));
  line("largest", fmt::format("{:.12g}", found.largest));
  line("nonzero", std::to_string(found.nonzero));
  line("asymmetry", describe_asymmetry(matrix, found));
  line("non-finite",
       found.non_finite == 0 ? "0" : fmt::format("{}, the first {}", found.non_finite, at(found.first_non_finite)));
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .operands = {"INPUT"},
          .groups = {Group::reading, Group::host},
          .summary = "Show a matrix's format, shape, type, norm, asymmetry and non-finite entries",
          .details =
              "It reads the whole of INPUT once. The norm and the asymmetry leave out entries that are not finite.\n",
          .examples =
              "  eigenstream inspect table.csv\n"
              "  eigenstream inspect results.mat:/K\n",
          .run = inspect};
}

}  // namespace eigenstream
