#include "solver/plan/plan.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/device/staging.hpp"
#include "solver/iterative/iterative.hpp"
#include "solver/load/general_reader.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/plan/direct_cost.hpp"
#include "solver/plan/sizing.hpp"
#include "solver/plan/sparse_choice.hpp"
#include "solver/state/checkpoints.hpp"

namespace eigenstream {
namespace {

/// Past this order, products of sizes would overflow 64 bits long before any machine could hold the matrix.
constexpr Index largest_order = Index{1} << 26;

struct Request {
  ProblemSize problem;
  Method method;
  const std::optional<Blocking>& blocking;
  Index extreme;  ///< how many values are wanted, if they are the largest or the smallest; otherwise 0
};

void require_working_type(const MatrixInfo& matrix, ScalarType working_type) {
  if (is_complex_type(matrix.type) && !is_complex_type(working_type)) {
    throw usage_error(matrix.name + " is complex, but the working type is real", "use a complex working type");
  }
}

bool vendor_takes(const ProblemSize& problem, DeviceKind kind) {
  if (kind == DeviceKind::cuda) return true;
  if (!problem.singular()) return problem.vectors == 0 || problem.n <= cpu::largest_dense_order;
  return problem.n * (5 * problem.n + 2 * problem.long_side) + 80 * problem.long_side < std::numeric_limits<int>::max();
}

std::optional<SolverPlan> fit(const Request& request, Method method, const Machine& machine, bool any = false) {
  if (method == Method::vendor) return fit_vendor(request.problem, machine);
  if (method == Method::iterative) return fit_iterative(request.problem, machine, request.extreme);
  return fastest_direct(request.problem, machine, any);
}

[[noreturn]] void refuse_budget(const Request& request, Method method, Machine machine) {
  const ProblemSize& problem = request.problem;
  const std::string given = format_bytes(machine.worker.device_bytes);
  constexpr Index beyond_any_device = Index{1} << 60;
  const std::string smallest =
      format_size_option(mebibyte + largest_that(mebibyte, beyond_any_device, [&](Index bytes) {
                           machine.worker.device_bytes = bytes;
                           return !fit(request, method, machine, true);
                         }));
  if (const ResumePoint& resume = problem.resume; resume.phase > Phase::iterations) {
    const std::string fixed =
        resume.phase < Phase::dense_to_band
            ? fmt::format("blocks of {} {}", resume.panel, resume.phase == Phase::tall_qr ? "rows" : "columns")
            : fmt::format("band of {}", resume.wide_band);
    throw usage_error(
        fmt::format("the device budget of {} is too small for the checkpoint's {}", given, fixed),
        fmt::format("the smallest that resumes it is --device-memory {}, or remove it to start again", smallest));
  }
  const char* how = method == Method::vendor      ? "--method vendor on "
                    : method == Method::iterative ? "--method iterative on "
                                                  : "";
  const std::string size = problem.singular() ? fmt::format("with sides of {} and {}", problem.long_side, problem.n)
                                              : fmt::format("of order {}", problem.n);
  throw usage_error(
      fmt::format("the device budget of {} is too small for {}a {} matrix {}", given, how, name_of(problem.type), size),
      fmt::format("the smallest that works is --device-memory {}{}", smallest,
                  method == Method::direct ? "" : ", or use --method direct"));
}

void require_method(const Request& request, DeviceKind kind) {
  const ProblemSize& problem = request.problem;
  if (request.method == Method::iterative && request.extreme == 0) {
    throw usage_error("--method iterative finds a few values at one end",
                      problem.singular() ? "give --largest K" : "give --smallest K or --largest K");
  }
  if (problem.generalized && request.method == Method::scalapack) {
    throw usage_error("this method takes no overlap matrix", "use --method direct, which finds any subset");
  }
  if (problem.singular() && request.method == Method::sparse)
    throw usage_error("the SVD has no sparse method", "use --method iterative or --method direct");
  if (problem.singular() && request.method == Method::scalapack)
    throw usage_error("the SVD has no ScaLAPACK method", "use --method direct");
  if (request.method == Method::vendor && !vendor_takes(problem, kind)) {
    throw usage_error(problem.singular()
                          ? "the matrix is too large for LAPACK's 32-bit workspace"
                          : fmt::format("LAPACK's 32-bit workspace ends at order {}", cpu::largest_dense_order),
                      "use --method direct");
  }
}

constexpr Index few_pairs_divisor = 20;
constexpr double least_seconds_on_data = 5;

/// An iteration is tried if it should take under half the time of the other plan, and given up at that cost. One for a
/// few pairs that multiplies by data spares the matrix's memory and disk too, so it gets all of that time.
SolverPlan choose_automatically(const Request& request, const Machine& machine) {
  const ProblemSize& problem = request.problem;
  auto best = fit(request, Method::direct, machine);
  if (!best) refuse_budget(request, Method::direct, machine);
  if (machine.workers == 1 && vendor_takes(problem, machine.worker.kind)) {
    auto vendor = fit(request, Method::vendor, machine);
    if (vendor && vendor->seconds() < best->seconds()) best = std::move(vendor);
  }
  auto iterative =
      request.extreme > 0 && !problem.generalized ? fit(request, Method::iterative, machine) : std::nullopt;
  const bool on_data = problem.formation.is_product() && request.extreme <= problem.n / few_pairs_divisor;
  const double allowed = on_data ? std::max(best->seconds(), least_seconds_on_data) : best->seconds() / 2;
  if (!iterative || iterative->seconds() >= allowed) return *best;

  const double iterations = allowed / iterative->seconds() * expected_iterations;
  iterative->patience = std::llround(std::min(iterations, 1e6));
  if (!on_data) iterative->scratch_bytes = std::max(iterative->scratch_bytes, best->scratch_bytes);
  iterative->fallback = std::make_shared<const SolverPlan>(std::move(*best));
  return *iterative;
}

void require_host_budget(const Machine& machine) {
  if (machine.worker.host_bytes < smallest_host_bytes()) {
    throw usage_error("the host budget of " + format_bytes(machine.worker.host_bytes) + " is too small",
                      "the smallest that works is --host-memory " + format_size_option(smallest_host_bytes()));
  }
}

SolverPlan choose_plan(const Request& request, const Machine& machine) {
  const ProblemSize& problem = request.problem;
  require_host_budget(machine);
  require_method(request, machine.worker.kind);
  if (const auto& blocking = request.blocking) {
    if (request.method == Method::iterative) return estimate_iterative(problem, *blocking, machine);
    return estimate_direct(problem, *blocking, machine);
  }
  const bool resuming = problem.resume.phase > Phase::iterations;
  if (!resuming && request.method == Method::automatic) return choose_automatically(request, machine);
  if (request.method == Method::scalapack) return plan_scalapack_method(problem, machine);
  const Method method = resuming ? Method::direct : request.method;
  const auto plan = fit(request, method, machine);
  if (!plan) refuse_budget(request, method, machine);
  return resuming ? drop_finished_stages(problem.resume, *plan) : *plan;
}

}  // namespace

SolverPlan stoppable_plan(Method& method, const std::function<bool(double seconds)>& may_stop,
                          const std::function<SolverPlan()>& make) {
  SolverPlan plan = make();
  if (method != Method::automatic || plan.method != Method::vendor || !may_stop(plan.seconds())) return plan;
  method = Method::direct;
  return make();
}

void require_overlap_for(const MatrixInfo& matrix, const MatrixInfo& overlap, ScalarType working_type) {
  if (overlap.rows != matrix.rows || overlap.cols != matrix.cols) {
    throw usage_error(fmt::format("the overlap matrix {} is {} by {}, but {} is {} by {}", overlap.name, overlap.rows,
                                  overlap.cols, matrix.name, matrix.rows, matrix.cols),
                      "give two square matrices of one order");
  }
  require_working_type(overlap, working_type);
}

ProblemSize size_of_problem(const MatrixInfo& matrix, const EigOptions& options, int workers) {
  if (matrix.rows != matrix.cols) {
    throw usage_error(
        fmt::format("{} is not square: it has {} rows and {} columns", matrix.name, matrix.rows, matrix.cols),
        matrix.format == "text" && matrix.cols == 1
            ? "it has one number to a line: write a row to a line, or put a Matrix Market array header above it"
            : "eigenvalues need a square matrix");
  }
  if (matrix.rows < 1 || matrix.rows > largest_order) {
    throw usage_error(fmt::format("{} has {} rows", matrix.name, matrix.rows),
                      fmt::format("the order must be from 1 to {}", largest_order));
  }
  require_working_type(matrix, options.type);
  const Index count = requested_indices(matrix.rows, options.subset).size();
  return {.n = matrix.rows,
          .type = options.type,
          .vectors = options.vectors || options.projected > 0 ? count : 0,
          .workers = workers,
          .resume = options.resume,
          .generalized = options.generalized,
          .formation = options.formation,
          .projected = options.projected};
}

ProblemSize size_of_problem(const MatrixInfo& matrix, const SvdOptions& options, int workers) {
  const auto [n, long_side] = std::minmax(matrix.rows, matrix.cols);
  if (n < 1 || n > largest_order) {
    throw usage_error(fmt::format("{} is {} by {}", matrix.name, matrix.rows, matrix.cols),
                      fmt::format("the shorter side must be from 1 to {}", largest_order));
  }
  require_working_type(matrix, options.type);
  const Index count = options.largest.value_or(n);
  if (count < 1 || count > n) {
    throw usage_error(fmt::format("{} singular values were asked of a matrix that has {}", count, n),
                      fmt::format("ask for 1 to {}", n));
  }
  const bool wide = is_wide(matrix);
  return {.n = n,
          .type = options.type,
          .vectors = options.left || options.right ? count : 0,
          .workers = workers,
          .resume = options.resume,
          .long_side = long_side,
          .left = wide ? options.right : options.left,
          .right = wide ? options.left : options.right};
}

SolverPlan plan_eig(const MatrixInfo& matrix, const EigOptions& options, const Machine& machine) {
  const bool extreme = options.subset.kind == Subset::Kind::smallest || options.subset.kind == Subset::Kind::largest;
  if (options.overlap_threshold && !options.generalized)
    throw usage_error("--overlap-threshold applies to an overlap matrix", "give --overlap too");
  if (options.overlap_threshold && options.method == Method::iterative)
    throw usage_error("--method iterative takes no --overlap-threshold", "use --method direct");
  ProblemSize problem = size_of_problem(matrix, options, machine.workers);
  // The checkpoint of a badly scaled matrix may be within a pass, which is a pencil's.
  problem.generalized = problem.generalized || options.resume.panel > 0;
  require_host_budget(machine);
  SolverPlan plan = plan_sparse_or_dense(matrix, options, problem, machine, [&] {
    SolverPlan dense =
        choose_plan({problem, options.method, options.blocking, extreme ? options.subset.count : 0}, machine);
    dense.machine = machine;
    return dense;
  });
  plan.machine = machine;
  return plan;
}

SolverPlan plan_svd(const MatrixInfo& matrix, const SvdOptions& options, const Machine& machine) {
  return choose_plan({size_of_problem(matrix, options, machine.workers), options.method, options.blocking,
                      options.largest.value_or(0)},
                     machine);
}

}  // namespace eigenstream
