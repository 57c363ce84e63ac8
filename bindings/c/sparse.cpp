// The C interface to same-pattern sparse systems and to conjugate gradients.
#include <fmt/core.h>

#include "batch/sparse/solve.hpp"
#include "bindings/c/compressed.hpp"
#include "bindings/c/settings.hpp"
#include "bindings/c/stacks.hpp"
#include "bindings/c/thread.hpp"
#include "jobs/solve/assess.hpp"
#include "solver/sparse/cg.hpp"

struct eigenstream_analysis : eigenstream::SparseAnalysis {
  eigenstream_analysis(const eigenstream::SparsePattern& pattern, const eigenstream::Source* sample)
      : SparseAnalysis(pattern, sample),
        pattern_digest(eigenstream::digest_of(std::as_bytes(std::span(pattern.places))).front()) {}

  std::uint64_t pattern_digest;  ///< for the ranks to compare
};

namespace eigenstream::library {
namespace {

SparsePattern pattern_of(Index order, std::span<const Index> rows, std::span<const Index> cols) {
  if (rows.size() != cols.size()) {
    throw usage_error(fmt::format("there are {} rows for {} cols", rows.size(), cols.size()),
                      "give one of each for every value");
  }
  SparsePattern pattern{.order = order};
  pattern.places.reserve(rows.size());
  for (std::size_t k = 0; k < rows.size(); ++k) pattern.places.push_back({narrow(rows[k]), narrow(cols[k])});
  return pattern;
}

/// Roughly, and from above.
double cg_device_bytes(const MatrixInfo& matrix) {
  constexpr double vectors = 16;
  constexpr double copies = 3;  // for a padded storage format and a preconditioner
  const auto n = static_cast<double>(matrix.rows);
  const auto number = static_cast<double>(size_of(make_scalar_type(is_complex_type(matrix.type), false)));
  const auto decoded = static_cast<double>(matrix.decoded.memory + matrix.decoded.scratch);
  const double listed = matrix.listed > 0 ? static_cast<double>(matrix.listed) * (number + 4) : decoded;
  return vectors * n * number + copies * (listed > 0 ? listed : n * n * (number + 4));
}

}  // namespace

extern "C" {

int eigenstream_analysis_create(int64_t order, const eigenstream_array* rows, const eigenstream_array* cols,
                                const eigenstream_array* sample, eigenstream_analysis** analysis) {
  return status_of([&] {
    required(analysis, "analysis") = nullptr;
    const CallersThread callers;
    const auto values = sample != nullptr ? open_matrix(sample, "sample", {}) : nullptr;
    *analysis =
        new eigenstream_analysis(pattern_of(order, index_span(rows, "rows"), index_span(cols, "cols")), values.get());
  });
}

void eigenstream_analysis_destroy(eigenstream_analysis* analysis) { delete analysis; }

int eigenstream_sparse_solve(eigenstream_context* context, const eigenstream_analysis* analysis,
                             const eigenstream_array* values, const eigenstream_array* b, const char* options,
                             eigenstream_array* x, eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    const SparseAnalysis& shared = required(analysis, "analysis");
    const JobOptions given(options, "precision");
    BatchJob job(session,
                 {fmt::format("sparse solve of the pattern {:x}", analysis->pattern_digest),
                  options,
                  {{"values", values}, {"b", b}},
                  {{"x", &required(x, "x")}}},
                 status);
    const auto systems = job.input(values, "values", false);
    const auto sides = job.input(b, "b", false);
    const batch::Options chosen = batch_options(given, job.natural_type(), true);
    const batch::Output solutions = job.output("x", *chosen.type, sides.shape);
    const auto plan = [&](const Machine& machine) {
      batch::StackShape share = sides.input.view.shape;
      share.count = ceil_div(share.count, machine.workers);
      const SparsePlan sizes =
          plan_sparse(shared, share, *chosen.type, chosen.mixed, machine.worker, arena_bytes(machine.worker));
      return Plan{.usage = {.device_peak = sizes.device_bytes}};
    };
    job.run_items(plan, [&](Context& engine, const batch::StatusOutput& statuses) {
      return solve_sparse(engine, shared, systems.input, sides.input, {solutions, statuses}, chosen);
    });
  });
}

int eigenstream_cg(eigenstream_context* context, const eigenstream_array* starts, const eigenstream_array* cols,
                   const eigenstream_array* a, const eigenstream_array* b, const eigenstream_array* initial,
                   const char* options, eigenstream_array* x) {
  return job_status(context, [&](Session& session) {
    const JobOptions given(options, with_file_options("preconditioner|storage|precision|tolerance|max-iterations"));
    Call call(session);
    call.find_workers();
    const ReadOptions reading = call.reading();
    std::unique_ptr<Source> matrix;
    std::unique_ptr<Source> sides;
    std::unique_ptr<Source> start;
    const CallTerms terms{.job = "cg",
                          .options = options,
                          .inputs = {{"starts", starts},
                                     {"cols", starts != nullptr ? cols : nullptr},
                                     {"a", a},
                                     {"b", b},
                                     {"initial", initial}},
                          .outputs = {{"x", &required(x, "x")}},
                          .keeps_rejected = true};
    call.accept(terms, [&] {
      matrix = starts != nullptr ? open_compressed(starts, cols, a, "a", reading)
                                 : open_matrix(a, "a", given.describe_file(reading));
      sides = open_matrix(b, "b", reading);
      if (initial != nullptr) start = open_matrix(initial, "initial", reading);
    });
    ScalarType natural = common_type(matrix->info().type, sides->info().type);
    if (start) natural = common_type(natural, start->info().type);
    const CgOptions chosen = cg_options(given, natural);
    check_cg(matrix->info(), sides->info(), start ? &start->info() : nullptr, chosen);

    std::vector shape{sides->info().rows, sides->info().cols};
    if (b->dimensions != 2 && shape[1] == 1) shape.pop_back();
    Result& solution = call.result("x");
    solution.open(session.processes(), {Element::of(chosen.type), Order::column_major, shape});
    const PlanForBudget plan = adaptable(cg_device_bytes(matrix->info()));
    call.make_room_to_read(matrix->info());
    call.run([&](const Machine& machine) { return Plan{.demand = plan(machine.worker.device_bytes)}; },
             [&](Context& engine, int /*local_index*/) {
               return assess(solve_cg(engine, *matrix, *sides, start.get(), *solution.sink(), chosen), chosen,
                             "the last iterate");
             });
  });
}

}  // extern "C"
}  // namespace eigenstream::library
