#include "solver/plan/sparse_choice.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "solver/modes/cholesky.hpp"
#include "solver/modes/sizes.hpp"
#include "solver/plan/sizing.hpp"

namespace eigenstream {
namespace {

/// Of the order. For more values, keeping the basis orthogonal costs about what a dense method does.
constexpr Index sparse_count_divisor = 10;

/// Up to this order a dense method takes a fraction of a second anywhere, and has no iteration that could fail.
constexpr Index order_that_stays_dense = 1000;

/// A run does not turn by itself to a dense method that takes longer.
constexpr double longest_dense_fallback = 600;

Index entries_of(const MatrixInfo& matrix) { return matrix.listed > 0 ? matrix.listed : matrix.rows * matrix.cols; }

/// Empty if the sparse method can do what is asked.
std::string beyond_sparse_method(const EigOptions& options) {
  using enum Subset::Kind;
  if (options.subset.kind != smallest && options.subset.kind != largest)
    return "the sparse method finds only a few values at one end, with --smallest K or --largest K";
  if (options.overlap_threshold) return "the sparse method takes no --overlap-threshold";
  if (options.formation) return "the sparse method takes no matrix that is formed from data";
  if (options.generalized && !has_sparse_cholesky()) return "this build has no CHOLMOD, which a sparse pair needs";
  return {};
}

[[noreturn]] void refuse_sparse_budget(const ProblemSize& problem, Machine machine, Index count, Index entries) {
  const std::string given = format_bytes(machine.worker.device_bytes);
  const Index too_small = largest_that(mebibyte, Index{1} << 60, [&](Index bytes) {
    machine.worker.device_bytes = bytes;
    return !fit_sparse(problem, machine, count, entries);
  });
  throw usage_error(
      fmt::format("the device budget of {} is too small for the sparse method's vectors of {} rows", given, problem.n),
      fmt::format("the smallest that works is --device-memory {}, or use more devices",
                  format_size_option(too_small + mebibyte)));
}

}  // namespace

SolverPlan plan_sparse_or_dense(const MatrixInfo& matrix, const EigOptions& options, const ProblemSize& problem,
                                const Machine& machine, const std::function<SolverPlan()>& dense) {
  const auto dense_because = [&](std::string reason) {
    SolverPlan plan = dense();
    if (matrix.sparse) plan.dense_because = std::move(reason);
    return plan;
  };
  const bool asked = options.method == Method::sparse;
  if (!asked && !matrix.sparse) return dense();
  if (problem.resume.phase > Phase::iterations) return dense_because("the checkpoint is that of a dense method");
  if (const std::string reason = beyond_sparse_method(options); !reason.empty()) {
    if (asked) throw usage_error(reason, "change that, or use --method direct");
    return dense_because(reason);
  }
  if (!asked && (options.method != Method::automatic || options.blocking))
    return dense_because("--method names a dense one");

  const Index count = options.subset.count;
  if (!asked && problem.n <= order_that_stays_dense) return dense_because("at this order that is as fast");
  if (!asked && count > problem.n / sparse_count_divisor)
    return dense_because("more than a tenth of the values are wanted");
  auto sparse = fit_sparse(problem, machine, count, entries_of(matrix));
  const double least_dense_seconds =
      std::pow(static_cast<double>(problem.n), 3) / Rates(machine).gemm / machine.workers;
  const bool dense_is_quick = least_dense_seconds <= longest_dense_fallback;
  if (!sparse && (asked || !dense_is_quick)) refuse_sparse_budget(problem, machine, count, entries_of(matrix));
  if (!sparse) return dense_because("the device budget is too small for the sparse method's vectors");
  if (asked) return *sparse;

  sparse->patience = std::numeric_limits<Index>::max();
  if (!dense_is_quick) return *sparse;
  SolverPlan other;
  try {
    other = dense_because("the sparse method gave up");
  } catch (const Error&) {
    return *sparse;  // The budgets are too small for any dense method.
  }
  // A dense iteration is a gamble, whose own fallback gives its cost where it fails.
  const double dense_seconds = (other.fallback ? *other.fallback : other).seconds();
  if (dense_seconds < sparse->seconds()) {
    other.dense_because = "that is estimated to be faster";
    return other;
  }
  if (dense_seconds > longest_dense_fallback) return *sparse;
  sparse->fallback = std::make_shared<const SolverPlan>(std::move(other));
  return *sparse;
}

}  // namespace eigenstream
