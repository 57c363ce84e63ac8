// The C interface to the batches of small dense problems.
#include "bindings/c/settings.hpp"
#include "bindings/c/stacks.hpp"

namespace eigenstream::library {
namespace {

batch::Options options_for(const char* text, const BatchJob& job, bool may_mix) {
  return batch_options(JobOptions(text, "method|precision|verify"), job.natural_type(), may_mix);
}

Job::Planner batch_plan(batch::Problem problem, const batch::Options& options, const batch::Input& a,
                        const batch::Input& b = {}) {
  return [=](const Machine& machine) {
    const batch::Estimate estimate = batch::estimate(problem, a, b, options, machine.worker, machine.workers);
    return Plan{.usage = estimate.usage, .seconds = estimate.seconds};
  };
}

}  // namespace

extern "C" {

int eigenstream_batch_svd(eigenstream_context* context, const eigenstream_array* a, const char* options,
                          eigenstream_array* u, eigenstream_array* s, eigenstream_array* vh,
                          eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    if ((u == nullptr) != (vh == nullptr)) throw usage_error("a batch gives both u and vh, or neither");
    BatchJob job(session, {"batch svd", options, {{"a", a}}, {{"u", u}, {"s", &required(s, "s")}, {"vh", vh}}}, status);
    const batch::Input stack = job.input(a, "a").input;
    batch::Options chosen = options_for(options, job, false);
    chosen.vectors = u != nullptr;
    const auto [count, rows, cols] = stack.view.shape;
    const Index k = std::min(rows, cols);
    const batch::Output left = job.output("u", *chosen.type, {count, rows, k});
    const batch::Output values = job.output("s", real_type_of(*chosen.type), {count, k});
    const batch::Output right = job.output("vh", *chosen.type, {count, k, cols});
    job.run_items(batch_plan(batch::Problem::svd, chosen, stack),
                  [&](Context& engine, const batch::StatusOutput& statuses) {
                    return batch::svd(engine, stack, {left, values, right, statuses}, chosen);
                  });
  });
}

int eigenstream_batch_eig(eigenstream_context* context, const eigenstream_array* a, const char* options,
                          eigenstream_array* values, eigenstream_array* vectors, eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    BatchJob job(session,
                 {"batch eig", options, {{"a", a}}, {{"values", &required(values, "values")}, {"vectors", vectors}}},
                 status);
    const auto stack = job.input(a, "a");
    batch::Options chosen = options_for(options, job, false);
    chosen.vectors = vectors != nullptr;
    chosen.triangle = triangle_of(*a);
    const batch::Output spectra = job.output("values", real_type_of(*chosen.type), {stack.shape[0], stack.shape[1]});
    const batch::Output bases = job.output("vectors", *chosen.type, stack.shape);
    job.run_items(batch_plan(batch::Problem::eig, chosen, stack.input),
                  [&](Context& engine, const batch::StatusOutput& statuses) {
                    return batch::eig(engine, stack.input, {spectra, bases, statuses}, chosen);
                  });
  });
}

int eigenstream_batch_solve(eigenstream_context* context, const eigenstream_array* a, const eigenstream_array* b,
                            const char* options, eigenstream_array* x, eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    BatchJob job(session, {"batch solve", options, {{"a", a}, {"b", b}}, {{"x", &required(x, "x")}}}, status);
    const auto stack = job.input(a, "a");
    const auto sides = job.input(b, "b", false);
    const batch::Options chosen = options_for(options, job, true);
    const batch::Output solutions = job.output("x", *chosen.type, sides.shape);
    job.run_items(batch_plan(batch::Problem::solve, chosen, stack.input, sides.input),
                  [&](Context& engine, const batch::StatusOutput& statuses) {
                    return batch::solve(engine, stack.input, sides.input, {solutions, statuses}, chosen);
                  });
  });
}

int eigenstream_batch_inverse(eigenstream_context* context, const eigenstream_array* a, const char* options,
                              eigenstream_array* inverse, eigenstream_array* status) {
  return job_status(context, [&](Session& session) {
    BatchJob job(session, {"batch inverse", options, {{"a", a}}, {{"inverse", &required(inverse, "inverse")}}}, status);
    const auto stack = job.input(a, "a");
    const batch::Options chosen = options_for(options, job, true);
    const batch::Output inverses = job.output("inverse", *chosen.type, stack.shape);
    job.run_items(batch_plan(batch::Problem::inverse, chosen, stack.input),
                  [&](Context& engine, const batch::StatusOutput& statuses) {
                    return batch::inverse(engine, stack.input, {inverses, statuses}, chosen);
                  });
  });
}

}  // extern "C"
}  // namespace eigenstream::library
