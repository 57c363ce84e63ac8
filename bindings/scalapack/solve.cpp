#include "bindings/scalapack/solve.hpp"

#include <fmt/core.h>

#include <cfenv>

#include "bindings/c/call.hpp"
#include "bindings/scalapack/grid_job.hpp"
#include "bindings/scalapack/products.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream::library {
namespace {

/// The solvers meet infinities on purpose, and a Fortran program may trap them, or report them at its end.
class CallersExceptions {
 public:
  CallersExceptions() { std::feholdexcept(&environment_); }
  ~CallersExceptions() { std::fesetenv(&environment_); }
  CallersExceptions(const CallersExceptions&) = delete;
  CallersExceptions& operator=(const CallersExceptions&) = delete;

 private:
  std::fenv_t environment_{};
};

/// The vectors go to the sink of their name.
Results results_in(std::map<std::string, Sink*> sinks) {
  return {
      [sinks = std::move(sinks)](const std::string& name, const ArrayForm& /*form*/, const ResumePoint& /*resume*/) {
        return sinks.contains(name) ? sinks.at(name) : nullptr;
      }};
}

/// Returns the values. The only check is the solver's own.
template <class Dense>
std::vector<double> values_of(Session& session, Dense& problem, const std::function<Outcome(Context&)>& solve) {
  Call call(session);
  call.find_workers();
  return call.run(call.planner(problem, false), [&](Context& context, int /*local_index*/) { return solve(context); })
      .spectrum.value()
      .values;
}

class GridSolver {
 public:
  GridSolver(const Request& request, const CheckedArguments& arguments, Manners manners, GridJob& job)
      : request_(request), arguments_(arguments), manners_(manners), job_(job) {}

  std::vector<double> solve() {
    if (request_.singular()) return decompose();
    return request_.ibtype == 1 ? diagonalize(arguments_.operands, request_.generalized()) : diagonalize_product();
  }

 private:
  std::vector<double> diagonalize(const std::vector<Operand>& operands, bool generalized) {
    const EigOptions options{.type = request_.type,
                             .vectors = arguments_.left,
                             .subset = arguments_.subset,
                             .triangle = arguments_.triangle};
    return job_.run(request_.type, operands, manners_.original,
                    [&](Session& session, std::span<SubmatrixWindow> windows) {
                      Eigenproblem problem(windows[0], generalized ? &windows[1] : nullptr, options);
                      const Results results = results_in({{"vectors", &windows.back()}});
                      return values_of(session, problem, [&](Context& context) {
                        if (!generalized || !manners_.original) return problem.solve(context, results);
                        std::shared_ptr<OverlapFactor> factor;
                        Outcome outcome = problem.solve(context, results, nullptr, &factor);
                        TriangleSink in_b(windows[1], options.triangle);
                        if (outcome.check.passed) problem.write_factor(context, factor, in_b);
                        return outcome;
                      });
                    });
  }

  std::vector<double> diagonalize_product() {
    if (const int minor = reduce_product(request_); minor > 0) {
      throw usage_error(
          fmt::format("B is not positive definite: its Cholesky factorization fails at pivot {} "
                      "(counting from 0)",
                      minor - 1));
    }
    std::vector operands = arguments_.operands;
    operands.erase(operands.begin() + 1);
    auto values = diagonalize(operands, false);
    if (arguments_.left && !values.empty()) restore_product_vectors(request_, narrow(values.size()));
    return values;
  }

  /// ScaLAPACK gives one side the same vectors, signs and all, with or without the other. Only computing both does
  /// that.
  std::vector<double> decompose() {
    const bool both = manners_.original && (arguments_.left || arguments_.right);
    const SvdOptions options{.type = request_.type, .left = arguments_.left || both, .right = arguments_.right || both};
    const auto solver = [&](Session& session, std::span<SubmatrixWindow> windows) {
      SvdProblem problem(windows[0], options, std::nullopt);
      DiscardingSink nowhere;
      TransposingSink in_vt(windows.back());
      const Results results = results_in({{"u", arguments_.left ? static_cast<Sink*>(&windows[1]) : &nowhere},
                                          {"vh", arguments_.right ? static_cast<Sink*>(&in_vt) : &nowhere}});
      return values_of(session, problem, [&](Context& context) { return problem.solve(context, results); });
    };
    return job_.run(request_.type, arguments_.operands, manners_.original, solver);
  }

  const Request& request_;
  const CheckedArguments& arguments_;
  Manners manners_;
  GridJob& job_;
};

/// The order of the leading minor of b that the message calls not positive definite. An error keeps only its text on
/// its way between ranks.
std::optional<Index> indefinite_minor(std::string_view message, Index order) {
  constexpr std::string_view before = "pivot ";
  if (message.find("is not positive definite") == message.npos) return std::nullopt;
  const auto place = message.find(before);
  if (place == message.npos) return order;
  message.remove_prefix(place + before.size());
  return parse_count(take_word(message)).value_or(0) + 1;
}

/// Fills in the arguments that count and judge the pairs, and returns `info`.
int report_pairs(const Request& request, bool vectors, Index count, int info) {
  if (request.selection.range == nullptr) return info;
  *request.selection.m = narrow(count);
  if (vectors) *request.selection.nz = narrow(count);
  const Diagnostics& diagnostics = request.diagnostics;
  if (diagnostics.ifail == nullptr || info < 0) return info;
  if (vectors) {
    // No vector fails alone, and no cluster is left unorthogonalized.
    const GridPlace grid(request.a);
    const int processes = grid.rows * grid.cols;
    std::fill_n(diagnostics.ifail, request.rows, 0);
    std::fill_n(diagnostics.iclustr, 2 * processes, 0);
    store_as(std::vector<double>(processes, -1), diagnostics.gap, real_type_of(request.type));
  }
  const auto minor =
      info > 0 && request.generalized() ? indefinite_minor(last_findings().message, request.rows) : std::nullopt;
  if (!minor) return info;
  constexpr int overlap_not_definite = 16;
  *diagnostics.ifail = narrow(*minor);
  return overlap_not_definite;
}

}  // namespace

GridOutcome solve_on_grid(const Request& request, Manners manners) {
  const CallersExceptions exceptions;
  CheckedArguments arguments(request, manners);
  GridOutcome outcome;
  Findings findings;
  std::vector<double> values;
  const int status = status_of([&] {
    if (GridPlace(request.a).row < 0) throw usage_error(arguments.complaint());
    const auto processes = processes_of_grid(request.a);
    arguments.agree(*processes);
    if (request.order() == 0) return;
    GridJob job(*processes, request.order());
    outcome = {.on_gpus = job.on_gpus(), .workers = job.workers, .node_part = job.node_part()};
    values = GridSolver(request, arguments, manners, job).solve();
    findings = job.findings;
  });
  last_findings().figures = findings.figures;
  if (status == EIGENSTREAM_OK) last_findings().message = findings.message;
  store_as(values, request.values, real_type_of(request.type));
  // In the expert routines an even info is a warning that many codes let pass.
  const int info = arguments.local_info() != 0 ? arguments.local_info() : status != EIGENSTREAM_OK ? 1 : 0;
  outcome.info = report_pairs(request, arguments.left, std::ssize(values), info);
  return outcome;
}

}  // namespace eigenstream::library
