// The C interface to the batches of small dense problems.
#include "bindings/c/settings.hpp"
#include "bindings/c/stacks.hpp"

namespace eigenstream::library {
namespace {

void run_batch(Session& session, batch::Problem problem, const CallTerms& terms, eigenstream_array* status) {
  using enum batch::Problem;
  BatchJob job(session, terms, status);
  const batch::Input a = job.input(terms.inputs.front().array, "a").input;
  const auto b =
      terms.inputs.size() > 1 ? job.input(terms.inputs.back().array, "b", problem == eig) : BatchJob::Operand{};
  const JobOptions given(
      terms.options, problem == svd ? "method|precision|verify|axes|full-matrices" : "method|precision|verify|axes");
  if (given.has("axes")) naming("axes", [&] { job.set_axes(given.word("axes", "")); });
  batch::Options options = batch_options(given, job.natural_type(), problem == solve || problem == inverse);
  options.vectors = std::ranges::count(terms.outputs, nullptr, &Target::array) == 0;
  if (problem == eig) options.triangle = triangle_of(*terms.inputs.front().array);
  batch::Outputs outputs;
  for (const auto& form : batch::result_forms(problem, a.view.shape, b.shape, options))
    outputs.*form.output = job.output(form.name, form.type, form.shape);
  const auto plan = [&](const Machine& machine) {
    const batch::Estimate estimate = batch::estimate(problem, a, b.input, options, machine.worker, machine.workers);
    return Plan{.usage = estimate.usage, .seconds = estimate.seconds};
  };
  job.run_items(plan, [&](Context& engine, const batch::StatusOutput& statuses) {
    return batch::run(engine, problem, a, b.input, {outputs.left, outputs.values, outputs.right, statuses}, options);
  });
}

}  // namespace

extern "C" {

int eigenstream_batch_svd(eigenstream_context* context, const eigenstream_array* a, const char* options,
                          eigenstream_array* u, eigenstream_array* s, eigenstream_array* vh,
                          eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    if ((u == nullptr) != (vh == nullptr)) throw usage_error("a batch gives both u and vh, or neither");
    run_batch(session, batch::Problem::svd,
              {"batch svd", options, {{"a", a}}, {{"u", u}, {"s", &required(s, "s")}, {"vh", vh}}}, status);
  });
}

int eigenstream_batch_eig(eigenstream_context* context, const eigenstream_array* a, const char* options,
                          eigenstream_array* values, eigenstream_array* vectors, eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    run_batch(session, batch::Problem::eig,
              {"batch eig", options, {{"a", a}}, {{"values", &required(values, "values")}, {"vectors", vectors}}},
              status);
  });
}

int eigenstream_batch_eig_overlap(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                                  const char* options, eigenstream_array* values, eigenstream_array* vectors,
                                  eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    run_batch(
        session, batch::Problem::eig,
        {"batch eig", options, {{"a", a}, {"b", b}}, {{"values", &required(values, "values")}, {"vectors", vectors}}},
        status);
  });
}

int eigenstream_batch_solve(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                            const char* options, eigenstream_array* x, eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    run_batch(session, batch::Problem::solve,
              {"batch solve", options, {{"a", a}, {"b", b}}, {{"x", &required(x, "x")}}}, status);
  });
}

int eigenstream_batch_inverse(eigenstream_context* context, const eigenstream_array* a, const char* options,
                              eigenstream_array* inverse, eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    run_batch(session, batch::Problem::inverse,
              {"batch inverse", options, {{"a", a}}, {{"inverse", &required(inverse, "inverse")}}}, status);
  });
}

}  // extern "C"
}  // namespace eigenstream::library
