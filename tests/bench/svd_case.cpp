// The SVD beside Xgesvd and Xgesvdp, or LAPACK's gesdd.
#include "ooc/algebra/dense.hpp"
#include "solver/methods/vendor.hpp"
#include "solver/svd.hpp"
#include "solver/verify/verify.hpp"
#include "tests/bench/solver_bench.hpp"

namespace eigenstream::bench {
namespace {

/// V's conjugate, read as Vᴴ.
class TransposedSource final : public Source {
 public:
  explicit TransposedSource(AnyConstView matrix)
      : matrix_(matrix), info_{.rows = matrix.cols, .cols = matrix.rows, .type = matrix.type} {}
  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override {
    for (Index i = 0; i < block.rows; ++i) {
      const AnyConstView line = matrix_({col, col + block.cols}, {row + i, row + i + 1});
      convert({line.data, 1, block.cols, 1, line.type}, block.row_range({i, i + 1}));
    }
  }

 private:
  AnyConstView matrix_;
  MatrixInfo info_;
};

std::vector<double> time_gesvd(const Setup& setup, double ours, bool polar, AnyView input, AnyView u,
                               AnyView vh_transposed) {
  const auto owned = setup.context(setup.whole);
  Context& context = *owned;
  std::vector<double> values;
  const char* name = polar ? "cusolverDnXgesvdp" : setup.cuda ? "cusolverDnXgesvd" : "LAPACK gesdd";
  setup.time_peer(name, ours, [&](bool warm_up) {
    const Index n = warm_up ? std::min(setup.n, warm_up_order) : setup.n;
    const Index rows = warm_up ? n : input.rows;
    const Allocated<VendorBuffers> dense(
        context, ProblemSize{.n = n, .type = setup.type, .vectors = setup.vectors ? n : 0, .long_side = rows});
    const cpu::DenseSvd problem{dense.matrix, dense.values, dense.u, dense.vh};
    context.put(input.corner(rows, n), dense.matrix);
    if (!polar) values = solve_in_memory(context, problem);
    if constexpr (EIGENSTREAM_HAS_CUDA != 0) {
      if (polar) {
        const Workspace rest(context, round_down(context.scheduler().cache_bytes(), arena_alignment));
        solve_polar_svd(context.compute(), problem, rest.memory());
        values = fetch_real_column(context, dense.values);
      }
    }
    if (!setup.vectors) return;
    const AnyView v = polar ? dense.vh : dense.matrix.corner(n, n);
    if (!polar) copy_adjoint(context.compute(), dense.vh, v);
    conjugate(context.compute(), v);
    context.get(dense.u, u.corner(rows, n));
    context.get(v, vh_transposed.corner(n, n));
  });
  return values;
}

}  // namespace

void run_svd_case(Run& run, Case settings) {
  const Setup setup(run, settings);
  const Index n = setup.n;
  const Index rows = settings.take("rows");
  SvdOptions options{.type = setup.type,
                     .left = setup.vectors,
                     .right = setup.vectors,
                     .method = setup.method,
                     .limits = setup.limits};
  if (const Index count = settings.take("largest")) options.largest = count;
  settings.reject_the_rest();
  if (rows < n) throw usage_error("rows must be at least n");

  const SolverPlan plan = plan_svd({.rows = rows, .cols = n}, options, {setup.budgeted});
  const Index count = setup.vendor && setup.vectors ? n : plan.vector_count;
  const auto input = setup.matrix(rows, n, "gaussian");
  const auto u = setup.matrix(rows, count);
  const auto vh = setup.matrix(n, count);
  const MemorySource matrix(input->view());
  MemorySink u_sink(u->view());
  MemorySink vh_sink(vh->view());
  const auto warm_up = [&](Context& context) {
    const Index order = std::min(n, warm_up_order);
    const MemorySource small(input->view().corner(order, order));
    SvdOptions quick = options;
    if (quick.largest) quick.largest = std::min(*quick.largest, order);
    quick.limits.max_iterations = 2;
    solve_svd(context, small, {&u_sink, &vh_sink}, quick, plan_svd(small.info(), quick, {setup.budgeted}));
  };
  const auto print_accuracy = [&](const std::vector<double>& values) {
    const MemorySource left(u->view().col_range({0, std::ssize(values)}));
    const TransposedSource right(vh->view().col_range({0, std::ssize(values)}));
    setup.print_accuracy([&](Context& context) {
      return verify_svd(
          context, {matrix, values, setup.vectors ? &left : nullptr, setup.vectors ? &right : nullptr, setup.type});
    });
  };

  SolverResult result;
  const double ours = setup.time_solver(
      plan, warm_up, [&](Context& context) { return solve_svd(context, matrix, {&u_sink, &vh_sink}, options, plan); },
      result);
  print_accuracy(result.values);
  for (const bool polar : {true, false}) {
    if (!setup.vendor || (polar && !(setup.cuda && setup.vectors))) continue;
    print_accuracy(time_gesvd(setup, ours, polar, input->view(), u->view(), vh->view()));
  }
}

}  // namespace eigenstream::bench
