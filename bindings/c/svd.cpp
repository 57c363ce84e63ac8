// The SVD of the C interface: from its arguments to a field, and from the field's decomposition to its results.
#include <fmt/core.h>

#include "bindings/c/call.hpp"
#include "bindings/c/settings.hpp"
#include "ooc/io/input/columns.hpp"
#include "ooc/io/input/weights.hpp"

namespace eigenstream::library {
namespace {

struct SvdArguments {
  const eigenstream_array* inputs = nullptr;
  Index count = 1;
  const eigenstream_array* weights = nullptr;
  const char* options = nullptr;
  eigenstream_array* u = nullptr;
  eigenstream_array* s = nullptr;
  eigenstream_array* vh = nullptr;
  eigenstream_array* mean = nullptr;
  eigenstream_array* explained = nullptr;
};

std::unique_ptr<Source> open_svd_input(const SvdArguments& arguments, const ReadOptions& reading) {
  if (arguments.count == 1) return open_matrix(arguments.inputs, "a", reading);
  std::vector<std::string> names;
  for (const eigenstream_array& input : std::span(arguments.inputs, arguments.count)) {
    if (input.path == nullptr) throw usage_error("one of several inputs is in memory", "give each as a file");
    names.emplace_back(input.path);
  }
  return open_columns(names, reading);
}

void svd_job(Session& session, const SvdArguments& arguments) {
  const JobOptions given(
      arguments.options,
      with_file_options(
          "largest|method|precision|verify|tolerance|max-iterations|center|snapshot-axis|variable|flatten"));
  if (arguments.count < 1) throw usage_error("there is no input");
  if (arguments.mean != nullptr && !given.has("center"))
    throw usage_error("mean is asked for", "give the option center");
  given.require_common_method();
  Call call(session);
  call.find_workers();
  CallTerms terms{fmt::format("svd of {} input(s)", arguments.count),
                  arguments.options,
                  {{"weights", arguments.weights}},
                  {{"u", arguments.u},
                   {"vh", arguments.vh},
                   {"mean", arguments.mean},
                   {"explained", arguments.explained},
                   {"s", &required(arguments.s, "s")}}};
  for (const auto& input : std::span(&required(arguments.inputs, "a"), arguments.count))
    terms.inputs.push_back({"a", &input});
  std::unique_ptr<Source> input;
  std::vector<double> weights;
  call.accept(terms, [&] {
    input = open_svd_input(arguments, given.describe_file(call.reading()));
    if (arguments.weights == nullptr) return;
    ReadOptions flat = call.reading();
    flat.hints.flatten = true;
    weights = row_weights(*open_matrix(arguments.weights, "weights", flat), input->info());
  });
  SvdOptions options = svd_options(given, input->info().type);
  options.left = arguments.u != nullptr;
  options.right = arguments.vh != nullptr;

  SvdProblem problem(*input, options, FieldOptions{given.choice("center", center_choices), weights});
  call.make_room_to_read(input->info());
  const bool writes_files = call.result("u").in_file() || call.result("vh").in_file();
  call.run(call.planner(problem, writes_files), [&](Context& context, int local_index) {
    const Results results = call.results(context.workers(), local_index);
    Outcome outcome = problem.solve(context, results);
    results.store_values("explained", outcome.spectrum.value().explained, ScalarType::float64);
    return outcome;
  });
}

}  // namespace

extern "C" {

int eigenstream_svd(eigenstream_context* context, const eigenstream_array* a, const char* options, eigenstream_array* u,
                    eigenstream_array* s, eigenstream_array* vh) {
  return eigenstream_svd_field(context, a, 1, nullptr, options, u, s, vh, nullptr, nullptr);
}

int eigenstream_svd_field(eigenstream_context* context, const eigenstream_array* inputs, int64_t count,
                          const eigenstream_array* weights, const char* options, eigenstream_array* u,
                          eigenstream_array* s, eigenstream_array* vh, eigenstream_array* mean,
                          eigenstream_array* explained) {
  return job_status(context, [&](Session& session) {
    svd_job(session, {inputs, count, weights, options, u, s, vh, mean, explained});
  });
}

}  // extern "C"
}  // namespace eigenstream::library
