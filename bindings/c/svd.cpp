// The SVD of the C interface: from its arguments to a field, and from the field's decomposition to its results.
#include <fmt/core.h>

#include "bindings/c/call.hpp"
#include "bindings/c/dense.hpp"
#include "bindings/c/thread.hpp"
#include "ooc/io/input/columns.hpp"
#include "ooc/io/input/weights.hpp"
#include "solver/load/field.hpp"
#include "solver/verify/verify.hpp"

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

std::unique_ptr<Source> open_svd_input(const SvdArguments& arguments, const JobOptions& given, ReadOptions reading) {
  reading = given.describe_file(std::move(reading));
  reading.hints.flatten = given.choice<bool>("flatten", "no|yes");
  reading.hints.snapshot_axis = given.integer("snapshot-axis");
  reading.hints.variable = given.text("variable");
  if (reading.hints.flatten && reading.hints.snapshot_axis) {
    throw usage_error("flatten and snapshot-axis exclude one another", "keep one");
  }
  if (arguments.count == 1) return open_matrix(arguments.inputs, "a", reading);
  std::vector<std::string> names;
  for (const eigenstream_array& input : std::span(arguments.inputs, arguments.count)) {
    if (input.path == nullptr) throw usage_error("one of several inputs is in memory", "give each as a file");
    names.emplace_back(input.path);
  }
  return open_columns(names, reading);
}

void store_mean(Result& result, Communicator& processes, const Source& mean, ScalarType type) {
  constexpr Index piece_rows = 65536;
  result.open(processes, {Element::of(type), {mean.info().rows}, Order::column_major});
  if (processes.rank() != 0) return;
  std::vector<std::byte> memory(std::min(piece_rows, mean.info().rows) * size_of(type));
  for (const Range rows : split({0, mean.info().rows}, piece_rows)) {
    const AnyView piece(memory.data(), rows.size(), 1, rows.size(), type);
    mean.read(rows.begin, 0, piece);
    result.sink()->write(rows.begin, 0, piece);
  }
}

void svd_job(Session& session, const SvdArguments& arguments) {
  const JobOptions given(
      arguments.options,
      with_file_options(
          "largest|method|precision|verify|tolerance|max-iterations|center|snapshot-axis|variable|flatten"));
  if (arguments.count < 1) throw usage_error("there is no input");
  if (arguments.mean != nullptr && !given.has("center"))
    throw usage_error("mean is asked for", "give the option center");
  session.confine({});
  Communicator& processes = session.processes();
  const ReadOptions reading = session.reading();

  CallTerms terms{fmt::format("svd of {} input(s)", arguments.count),
                  arguments.options,
                  {{"weights", arguments.weights}},
                  {{"u", arguments.u},
                   {"s", arguments.s},
                   {"vh", arguments.vh},
                   {"mean", arguments.mean},
                   {"explained", arguments.explained}}};
  for (const auto& input : std::span(&required(arguments.inputs, "a"), arguments.count))
    terms.inputs.push_back({"a", &input});
  std::unique_ptr<Source> input;
  std::vector<double> weights;
  Call call(processes, terms, [&] {
    input = open_svd_input(arguments, given, reading);
    if (arguments.weights == nullptr) return;
    ReadOptions flat = reading;
    flat.hints.flatten = true;
    weights = row_weights(*open_matrix(arguments.weights, "weights", flat), input->info());
  });
  Result u(arguments.u, "u", processes);
  Result s(&required(arguments.s, "s"), "s", processes);
  Result vh(arguments.vh, "vh", processes);
  Result mean(arguments.mean, "mean", processes);
  Result explained(arguments.explained, "explained", processes);
  const MatrixInfo& whole = input->info();
  const SvdOptions options{.type = given.working_type(whole.type),
                           .left = u.wanted(),
                           .right = vh.wanted(),
                           .largest = given.count("largest"),
                           .method = method_in(given),
                           .verify = given.choice<Verify>("verify", "probe|full|none"),
                           .limits = {given.number("tolerance"), given.count("max-iterations")}};
  FieldOptions composition{.weights = weights, .threads = reading.threads};
  if (given.has("center")) composition.center = given.choice<CenteredSource::Center>("center", "rows|columns");
  const CallersThread restored;
  omp_set_num_threads(reading.threads);
  Field field(processes, *input, composition);

  const Source& matrix = field.matrix();
  const SolverResult result = run_svd(session, matrix, options, u.in_file() || vh.in_file(), [&](Index count) {
    u.open(processes, {Element::of(options.type), {whole.rows, count}, Order::column_major});
    vh.open(processes, {Element::of(options.type), {count, whole.cols}, Order::row_major});
    return SvdSinks{field.left_vectors(u.sink()), vh.sink()};
  });
  session.note("missing_rows", static_cast<double>(field.mask().left_out()));
  if (options.verify == Verify::full && (u.wanted() || vh.wanted())) {
    const auto left = field.mask().kept_rows(u.read_back(reading));
    const auto right = vh.read_back(reading);
    check_in_full(session, [&](Context& context) {
      return verify_svd(context, {matrix, result.values, left.get(), right.get(), options.type, result.check.bound});
    });
  }
  s.store(result.values, options.type);
  explained.store(explained_variance(result.values, result.frobenius), ScalarType::float64);
  if (mean.wanted()) store_mean(mean, processes, *field.mean(), options.type);
  call.commit({&u, &vh, &mean, &explained, &s});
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
