// The eigenproblem and the SVD of the C interface.
#include <fmt/core.h>

#include "bindings/c/compressed.hpp"
#include "bindings/c/dense_call.hpp"
#include "bindings/c/settings.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/input/columns.hpp"
#include "ooc/io/input/sample_columns.hpp"
#include "ooc/io/input/weights.hpp"
#include "ooc/io/text/sample_names.hpp"
#include "solver/methods/spectrum.hpp"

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

std::unique_ptr<Source> open_blocks(std::span<const eigenstream_array> blocks, const ReadOptions& reading) {
  if (blocks.size() == 1) return open_matrix(blocks.data(), "a", reading);
  std::vector<std::string> names;
  for (const eigenstream_array& block : blocks) {
    if (block.path == nullptr) throw usage_error("one of several inputs is in memory", "give each as a file");
    names.emplace_back(block.path);
  }
  return open_columns(names, reading);
}

/// From a list in a file, or from the rows' numbers.
std::vector<Index> kept_rows_of(const eigenstream_array* keep, const MatrixInfo& input) {
  if (keep == nullptr) return {};
  if (keep->path != nullptr) return read_sample_list(keep->path, input);
  const auto given = index_span(keep, "keep");
  std::vector<Index> rows(given.begin(), given.end());
  std::ranges::sort(rows);
  if (rows.empty()) throw usage_error("keep lists no row", "list those to keep");
  if (rows.front() < 0 || rows.back() >= input.rows) {
    throw usage_error(fmt::format("keep lists row {}, which {} does not have",
                                  rows.front() < 0 ? rows.front() : rows.back(), input.name),
                      fmt::format("number its rows from 0 to {}", input.rows - 1));
  }
  if (const auto twice = std::ranges::adjacent_find(rows); twice != rows.end())
    throw usage_error(fmt::format("keep lists row {} twice", *twice), "list each once");
  return rows;
}

std::unique_ptr<Source> open_y(const eigenstream_array& y, const MatrixInfo& input, const ReadOptions& reading) {
  if (y.path == nullptr) return open_matrix(&y, "y", reading);
  refresh_path(y.path);
  return open_sample_columns(y.path, input, reading);
}

}  // namespace

extern "C" {

int eigenstream_eig(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                    const eigenstream_subset* subset, const char* options, eigenstream_array* values,
                    eigenstream_array* vectors) {
  return eigenstream_eig_data(context, a, b, nullptr, nullptr, subset, options, values, vectors, nullptr);
}

int eigenstream_eig_data(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                         const eigenstream_array* keep, const eigenstream_array* y, const eigenstream_subset* subset,
                         const char* options, eigenstream_array* values, eigenstream_array* vectors,
                         eigenstream_array* projected) {
  return eigenstream_eig_sparse(context, nullptr, nullptr, a, nullptr, nullptr, b, keep, y, subset, options, values,
                                vectors, projected);
}

int eigenstream_eig_sparse(eigenstream_context* context, const eigenstream_array* a_starts,
                           const eigenstream_array* a_cols, const eigenstream_array* a,
                           const eigenstream_array* b_starts, const eigenstream_array* b_cols,
                           const eigenstream_array* b, const eigenstream_array* keep, const eigenstream_array* y,
                           const eigenstream_subset* subset, const char* options, eigenstream_array* values,
                           eigenstream_array* vectors, eigenstream_array* projected) {
  return job_status(context, [&](Session& session) {
    const JobOptions given(
        options, with_file_options("method|precision|verify|tolerance|max-iterations|overlap-id|overlap-threshold|"
                                   "gram|kernel|gamma|kinship|center"));
    if ((y == nullptr) != (projected == nullptr))
      throw usage_error("y and projected go together", "give both or neither");
    given.require_common_method();
    DenseCall call(session, required(a, "a"), b != nullptr && given.has("overlap-id"));
    std::unique_ptr<Source> matrix;
    std::unique_ptr<Source> overlap;
    std::unique_ptr<Source> columns;
    std::vector<Index> kept;
    const CallTerms terms{
        .job = "eig of " + describe_subset(subset_from(subset)),
        .options = options,
        .inputs = {{"a", a},
                   {"b", b},
                   {"keep", keep},
                   {"y", y},
                   {"a_starts", a_starts},
                   {"a_cols", a_starts != nullptr ? a_cols : nullptr},
                   {"b_starts", b_starts},
                   {"b_cols", b_starts != nullptr ? b_cols : nullptr}},
        .outputs = {{"vectors", vectors}, {"projected", projected}, {"values", &required(values, "values")}}};
    call.accept(terms, [&] {
      const ReadOptions reading = reading_of_each(call.reading(), b != nullptr);
      matrix = a_starts != nullptr ? open_compressed(a_starts, a_cols, a, "a", reading)
                                   : open_matrix(a, "a", given.describe_file(reading));
      if (b != nullptr)
        overlap =
            b_starts != nullptr ? open_compressed(b_starts, b_cols, b, "b", reading) : open_matrix(b, "b", reading);
      if (y != nullptr) columns = open_y(*y, matrix->info(), reading);
      kept = kept_rows_of(keep, matrix->info());
    });
    if (b != nullptr && b->triangle != a->triangle) throw usage_error("a and b must be read from the same triangle");

    EigOptions chosen = eig_options(given, *matrix, overlap.get());
    chosen.vectors = vectors != nullptr;
    chosen.subset = subset_from(subset);
    if (const Part half = triangle_of(*a); half != Part::whole)
      chosen.triangle = half == Part::lower ? Triangle::lower : Triangle::upper;
    const auto id = given.whole("overlap-id");
    const std::string factor_name =
        id && overlap ? fmt::format("{} {} {}", *id, overlap->info().rows, a->triangle) : "";

    const FormOptions form = form_options(given, matrix->info().format == "bed", b != nullptr, keep != nullptr);
    if (form.recipe != Recipe::stored && chosen.triangle != Triangle::both)
      throw usage_error("a is data, of which a triangle means nothing", "give all of it");

    Eigenproblem problem({*matrix, form, std::move(kept)}, overlap.get(), chosen, columns.get());
    call.make_room_to_read(problem.matrix());
    // An interval's vectors cannot be counted yet, and may be few.
    const Index n = problem.matrix().rows;
    const bool counted = call.result("vectors").asks_for_gpu() && chosen.subset.kind != Subset::Kind::interval;
    const Index count = counted ? requested_indices(n, chosen.subset).size() : 0;
    call.leave_room_for({{"values", 0},
                         {"vectors", n * count * size_of(chosen.type)},
                         {"projected", columns ? n * problem.projected()->columns().cols * size_of(chosen.type) : 0}});
    call.run(call.planner(problem, call.result("vectors").in_file()), [&](Context& context, int local_index) {
      return problem.solve(context, call.results(context.workers(), local_index), nullptr,
                           call.kept_factor(local_index, factor_name));
    });
  });
}

int eigenstream_svd(eigenstream_context* context, const eigenstream_array* a, const char* options, eigenstream_array* u,
                    eigenstream_array* s, eigenstream_array* vh) {
  return eigenstream_svd_field(context, a, 1, nullptr, options, u, s, vh, nullptr, nullptr);
}

int eigenstream_svd_field(eigenstream_context* context, const eigenstream_array* inputs, int64_t count,
                          const eigenstream_array* weights, const char* options, eigenstream_array* u,
                          eigenstream_array* s, eigenstream_array* vh, eigenstream_array* mean,
                          eigenstream_array* explained) {
  return job_status(context, [&](Session& session) {
    const JobOptions given(
        options, with_file_options(
                     "largest|method|precision|verify|tolerance|max-iterations|center|snapshot-axis|variable|flatten"));
    if (count < 1) throw usage_error("there is no input");
    if (mean != nullptr && !given.has("center")) throw usage_error("mean is asked for", "give the option center");
    given.require_common_method();
    DenseCall call(session, required(inputs, "a"));
    CallTerms terms{fmt::format("svd of {} input(s)", count),
                    options,
                    {{"weights", weights}},
                    {{"u", u}, {"vh", vh}, {"mean", mean}, {"explained", explained}, {"s", &required(s, "s")}}};
    const std::span blocks(inputs, count);
    for (const auto& block : blocks) terms.inputs.push_back({"a", &block});
    std::unique_ptr<Source> input;
    std::vector<double> factors;
    call.accept(terms, [&] {
      input = open_blocks(blocks, given.describe_file(call.reading()));
      if (weights == nullptr) return;
      ReadOptions flat = call.reading();
      flat.hints.flatten = true;
      factors = row_weights(*open_matrix(weights, "weights", flat), input->info());
    });
    SvdOptions chosen = svd_options(given, input->info().type);
    chosen.left = u != nullptr;
    chosen.right = vh != nullptr;

    SvdProblem problem(*input, chosen, FieldOptions{given.choice("center", center_choices), factors});
    call.make_room_to_read(input->info());
    const MatrixInfo& info = input->info();
    const Index row_bytes = size_of(chosen.type) * std::min({info.rows, info.cols, chosen.largest.value_or(info.rows)});
    call.leave_room_for(
        {{"u", info.rows * row_bytes}, {"vh", info.cols * row_bytes}, {"s", 0}, {"mean", 0}, {"explained", 0}});
    const bool writes_files = call.result("u").in_file() || call.result("vh").in_file();
    call.run(call.planner(problem, writes_files), [&](Context& context, int local_index) {
      const Results results = call.results(context.workers(), local_index);
      Outcome outcome = problem.solve(context, results);
      results.store(context.workers(), "explained", outcome.spectrum.value().explained, ScalarType::float64);
      return outcome;
    });
  });
}

}  // extern "C"
}  // namespace eigenstream::library
