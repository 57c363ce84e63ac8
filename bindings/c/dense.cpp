// The eigenproblem of the C interface.
#include <fmt/core.h>

#include "bindings/c/call.hpp"
#include "bindings/c/settings.hpp"

namespace eigenstream::library {
namespace {

Subset subset_from(const eigenstream_subset* given) {
  if (given == nullptr) return {};
  using enum Subset::Kind;
  const Index end = std::clamp<Index>(given->first, 0, INT32_MAX) + std::clamp<Index>(given->count, 0, INT32_MAX);
  for (const auto& [code, kind] : {std::pair{EIGENSTREAM_ALL, all},
                                   {EIGENSTREAM_SMALLEST, smallest},
                                   {EIGENSTREAM_LARGEST, largest},
                                   {EIGENSTREAM_INDEX, index},
                                   {EIGENSTREAM_INTERVAL, interval}}) {
    if (given->kind == code) return {kind, given->count, {given->first, end}, given->low, given->high};
  }
  throw usage_error(fmt::format("{} is not a kind of subset", given->kind), "give one such as EIGENSTREAM_SMALLEST");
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
             const char* text, eigenstream_array* values, eigenstream_array* vectors) {
  const JobOptions given(
      text, with_file_options("method|precision|verify|tolerance|max-iterations|overlap-id|overlap-threshold"));
  given.require_common_method();
  Call call(session);
  call.find_workers();
  std::unique_ptr<Source> matrix;
  std::unique_ptr<Source> overlap;
  const CallTerms terms{.job = "eig of " + describe_subset(subset_from(subset)),
                        .options = text,
                        .inputs = {{"a", a}, {"b", b}},
                        .outputs = {{"vectors", vectors}, {"values", &required(values, "values")}}};
  call.accept(terms, [&] {
    const ReadOptions reading = reading_of_each(call.reading(), b != nullptr);
    matrix = open_matrix(a, "a", given.describe_file(reading));
    if (b != nullptr) overlap = open_matrix(b, "b", reading);
  });
  if (b != nullptr && b->triangle != a->triangle) throw usage_error("a and b must be read from the same triangle");

  EigOptions options = eig_options(given, *matrix, overlap.get());
  options.vectors = vectors != nullptr;
  options.subset = subset_from(subset);
  if (const Part half = triangle_of(*a); half != Part::whole)
    options.triangle = half == Part::lower ? Triangle::lower : Triangle::upper;
  const auto id = given.whole("overlap-id");
  const std::string factor_name = id && overlap ? fmt::format("{} {} {}", *id, overlap->info().rows, a->triangle) : "";

  Eigenproblem problem(*matrix, overlap.get(), options);
  call.make_room_to_read(problem.matrix());
  call.run(call.planner(problem, call.result("vectors").in_file()), [&](Context& context, int local_index) {
    auto& kept = session.worker(local_index).kept_factor(factor_name);
    return problem.solve(context, call.results(context.workers(), local_index), nullptr,
                         factor_name.empty() ? nullptr : &kept);
  });
}

}  // namespace

extern "C" {

int eigenstream_eig(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                    const eigenstream_subset* subset, const char* options, eigenstream_array* values,
                    eigenstream_array* vectors) {
  return job_status(context, [&](Session& session) { eig_job(session, a, b, subset, options, values, vectors); });
}

}  // extern "C"
}  // namespace eigenstream::library
