// The eigensolver beside Xsyevd or LAPACK's syevd.
#include <fmt/core.h>

#include "ooc/algebra/algebra.hpp"
#include "ooc/algebra/dense.hpp"
#include "ooc/io/input/open.hpp"
#include "solver/eig.hpp"
#include "solver/verify/verify.hpp"
#include "tests/bench/solver_bench.hpp"

namespace eigenstream::bench {
namespace {

std::vector<double> time_syevd(const Setup& setup, double ours, AnyView input, AnyView output) {
  const auto context = setup.context(setup.whole);
  Queue& queue = context->compute();
  AnyMatrix values(setup.n, 1, real_type_of(setup.type));
  setup.time_peer(setup.cuda ? "cusolverDnXsyevd" : "LAPACK syevd", ours, [&](bool warm_up) {
    const Range all{0, warm_up ? std::min(setup.n, warm_up_order) : setup.n};
    Layout layout(context->device().arena());
    const DenseEigenproblem problem{layout.take(all.end, all.end, setup.type),
                                    layout.take(all.end, 1, values.view().type), setup.vectors};
    queue.copy(input(all, all), problem.matrix);
    queue.solve_dense(problem, layout.take_bytes(dense_eig_bytes(queue.kind(), all.end, setup.type, setup.vectors)));
    if (setup.vectors) queue.copy(problem.matrix, output(all, all));
    queue.copy(problem.values, values.view().row_range(all));
    queue.synchronize();
  });
  std::vector<double> wide(setup.n);
  convert(values.view(), View<double>{wide.data(), setup.n, 1, setup.n});
  return wide;
}

}  // namespace

void run_eig_case(Run& run, Case settings) {
  const Setup setup(run, settings);
  const Index n = setup.n;
  EigOptions options{.type = setup.type, .vectors = setup.vectors, .method = setup.method, .limits = setup.limits};
  if (const Index count = settings.take("largest")) options.subset = {Subset::Kind::largest, count};
  if (setup.method == Method::direct) {
    const Blocking b = plan_eig({.rows = n, .cols = n}, options, {setup.budgeted}).blocking;
    options.blocking = {settings.take("tile", b.tile),   settings.take("wide", b.wide_band),
                        settings.take("band", b.band),   settings.take("block", b.block),
                        settings.take("chunk", b.chunk), settings.take("leaf", b.leaf),
                        settings.take("slab", b.slab),   b.slab_copies};
    options.blocking->panels_held = settings.take("held", b.panels_held);
    options.blocking->look_ahead = settings.take("ahead", b.look_ahead ? 1 : 0) != 0;
    options.blocking->halves_bytes = settings.take("unsplit") != 0 ? 0 : b.halves_bytes;
  }
  const bool minij = settings.take("minij") != 0;
  const bool generated = settings.take("generated") != 0;
  settings.reject_the_rest();
  if (generated && setup.vendor) throw usage_error("the vendor's solver needs the matrix in memory");

  const SolverPlan plan = plan_eig({.rows = n, .cols = n}, options, {setup.budgeted});
  const std::string gallery = minij ? "minij" : is_complex_type(setup.type) ? "gue" : "goe";
  const Index held = generated ? std::min(n, warm_up_order) : n;
  const auto input = setup.matrix(held, held, gallery);
  const auto output = setup.matrix(n, setup.vendor && setup.vectors ? n : plan.vector_count);
  const MemorySource in_memory(input->view());
  const auto generator = open_source(fmt::format("gallery:{}:{}", gallery, n), {});
  const Source& matrix = generated ? *generator : static_cast<const Source&>(in_memory);
  MemorySink sink(output->view());
  const auto open_vectors = [&](Index /*count*/) -> Sink& { return sink; };
  const auto warm_up = [&](Context& context) {
    const MemorySource small(input->view().corner(std::min(n, warm_up_order), std::min(n, warm_up_order)));
    EigOptions quick{.type = setup.type, .vectors = setup.vectors, .subset = options.subset, .method = plan.method};
    quick.subset.count = std::min(quick.subset.count, small.info().rows);
    quick.limits.max_iterations = 2;
    solve_eig(context, small, open_vectors, quick, plan_eig(small.info(), quick, {setup.budgeted}));
  };
  const auto print_accuracy = [&](const std::vector<double>& values) {
    const MemorySource written(output->view().col_range({0, std::ssize(values)}));
    setup.print_accuracy([&](Context& context) {
      return verify_eig(
          context,
          {.matrix = matrix, .values = values, .vectors = setup.vectors ? &written : nullptr, .type = setup.type});
    });
  };

  SolverResult result;
  const double ours = setup.time_solver(
      plan, warm_up, [&](Context& context) { return solve_eig(context, matrix, open_vectors, options, plan); }, result);
  print_accuracy(result.values);
  if (setup.vendor) print_accuracy(time_syevd(setup, ours, input->view(), output->view()));
}

}  // namespace eigenstream::bench
