// What is particular to ScaLAPACK's own names: which calls go on to the real routines, workspaces that would serve
// those too, and a word on the standard error about a failure, since the caller knows no other way to get one.
#include <fmt/core.h>

#include <cstdio>
#include <cstring>

#include "bindings/c/status.hpp"
#include "bindings/scalapack/grid_job.hpp"
#include "bindings/scalapack/solve.hpp"
#include "eigenstream.h"
#include "jobs/solve/progress.hpp"
#include "mpi/node.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream::library {
namespace {

struct Crossover {
  Index order = 0;         ///< the least that is solved here
  bool needs_gpu = false;  ///< on CPUs no order is
};

/// With a rank on each of 16 cores, pdsyevd is slower than an H100 from this order on, and faster than our own solver
/// on those cores at every order measured. docs/scalapack.md has the times.
constexpr Crossover measured_crossover{.order = 1024, .needs_gpu = true};

Crossover chosen_crossover() {
  const char* const text = std::getenv("EIGENSTREAM_FORWARD_BELOW");
  if (text == nullptr || *text == '\0') return measured_crossover;
  const auto order = parse_count(text);
  if (!order) {
    throw usage_error("EIGENSTREAM_FORWARD_BELOW is " + quote(text),
                      "set it to the least order that ScaLAPACK is not to solve, or to 0");
  }
  return {.order = *order};
}

/// A program may ask once, for its largest problem, so the answer covers any smaller one that goes on to ScaLAPACK.
/// None of its routines needs more than five local matrices and some panels. The memory is never touched here.
void suggest_workspaces(const Request& request, Crossover crossover) {
  const GridPlace grid(request.a);
  const Index block = std::max(entry_of(request.a, Entry::row_block), entry_of(request.a, Entry::col_block));
  const Index longer = std::max(request.rows, request.cols);
  const Index forwarded = std::min<Index>(request.order(), crossover.order);
  const auto local = [&](Index size, int processes) {
    return static_cast<double>(ceil_div(size, processes) + std::min(block, size));
  };
  const auto [few, many] = std::minmax(grid.rows, grid.cols);
  const double panels =
      (40 + (4 * static_cast<double>(forwarded > 0 ? block : 0))) * static_cast<double>(longer + block);
  const double matrices = 5 * local(request.singular() ? longer : forwarded, few) * local(forwarded, many);
  // Multiples of this are exact in single precision, up to the limit.
  constexpr Index step = 128;
  constexpr double limit = 0x1p30;
  const Index integers = 16 * (longer + Index{grid.rows} * grid.cols + 4);
  answer_query(request, round_up(static_cast<Index>(std::min(panels + matrices, limit)), step),
               std::min(integers, static_cast<Index>(limit)));
}

/// On the grid's first process alone, or on one that is in no grid.
void say(const Request& request, const std::string& text) {
  if (const GridPlace grid(request.a); grid.row > 0 || grid.col > 0) return;
  const std::string size =
      request.singular() ? fmt::format("{} x {}", request.rows, request.cols) : fmt::format("n = {}", request.rows);
  static_cast<void>(std::fputs(fmt::format("eigenstream: {}, {}: {}\n", request.routine, size, text).c_str(), stderr));
}

bool is_verbose() { return count_in_environment("EIGENSTREAM_VERBOSE").value_or(0) != 0; }

int refuse(const Request& request, int info, const std::string& cause) {
  say(request, fmt::format("error (info = {}): {}", info, cause));
  return info;
}

/// Whether the text after an option's name gives it a value, as in " 1MiB".
bool starts_with_value(std::string_view text) {
  return text.find_first_of("0123456789") == 1 || text.starts_with(" cpu") || text.starts_with(" cuda");
}

/// The solver's advice names the program's options. Of those, the caller has only the settings, in its environment.
std::string advice_for_callers(const Request& request, const std::string& message) {
  const auto option = message.find("--");
  const auto advice = message.rfind("; ", option);
  std::string text = message;
  for (const auto& [flag, variable] : {std::pair{"--device-memory", "EIGENSTREAM_DEVICE_MEMORY"},
                                       {"--host-memory", "EIGENSTREAM_HOST_MEMORY"},
                                       {"--device", "EIGENSTREAM_DEVICE"},
                                       {"--gpus", "EIGENSTREAM_GPUS"},
                                       {"--scratch", "EIGENSTREAM_SCRATCH"}}) {
    for (auto at = text.find(flag); at != std::string::npos; at = text.find(flag)) {
      const bool assigns = starts_with_value(std::string_view(text).substr(at + std::strlen(flag)));
      text.replace(at, std::strlen(flag) + (assigns ? 1 : 0), std::string(variable) + (assigns ? "=" : ""));
    }
  }
  if (text.find("--") != std::string::npos) text = message.substr(0, advice);
  return fmt::format("{}. EIGENSTREAM_FORWARD_BELOW={} leaves this order to ScaLAPACK.", text,
                     request.order() + Index{1});
}

/// Nothing if the call is for ScaLAPACK.
std::optional<int> stand_in(const Request& request, Crossover crossover) {
  const Index order = std::max(request.order(), 0);
  if (order < crossover.order) return std::nullopt;
  // ScaLAPACK's queries are collective too.
  if (crossover.needs_gpu && (GridPlace(request.a).row < 0 || is_left_with_cpus(request.a))) return std::nullopt;
  const Manners manners{.original = true};
  if (is_query(request)) {
    const CheckedArguments arguments(request, manners);
    if (arguments.local_info() != 0) return refuse(request, arguments.local_info(), arguments.complaint());
    suggest_workspaces(request, crossover);
    return 0;
  }

  const Stopwatch clock;
  const GridOutcome outcome = solve_on_grid(request, manners);
  const Findings& findings = last_findings();
  if (outcome.info < 0) return refuse(request, outcome.info, findings.message);
  if (outcome.info > 0) return refuse(request, outcome.info, advice_for_callers(request, findings.message));
  if (order > 0) suggest_workspaces(request, crossover);
  if (order > 0 && is_verbose()) {
    say(request,
        fmt::format("solved in {:.3f} s by {} rank(s) on {}, with {:.0f}% of the node and a residual of {:.1e}",
                    clock.seconds(), outcome.workers, outcome.on_gpus ? "GPUs" : "the CPU", 100 * outcome.node_part,
                    eigenstream_figure("residual")));
    if (!findings.message.empty()) say(request, "warning: " + findings.message);
  }
  return 0;
}

}  // namespace

extern "C" bool eigenstream_private_stand_in(const Request* request, int* info) {
  try {
    const auto result = stand_in(*request, chosen_crossover());
    if (result) *info = *result;
    if (!result && is_verbose() && !is_query(*request)) say(*request, "passed on to ScaLAPACK");
    return result.has_value();
  } catch (const std::exception& error) {
    *info = refuse(*request, 1, error.what());
    return true;
  }
}

}  // namespace eigenstream::library
