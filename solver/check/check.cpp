#include "solver/check/check.hpp"

#include <fmt/core.h>

#include "ooc/io/random.hpp"
#include "ooc/tiles/collectives.hpp"

namespace eigenstream {

// The seeds are far from those that people give the gallery, so that probes are independent of its matrices.
std::uint64_t probe_seed(Side side) { return side == Side::left ? 0xA0761D6478BD642F : 0x9E3779B97F4A7C15; }

AnyMatrix orthogonality_weights(Index first, Index count, ScalarType type) {
  AnyMatrix weights(probe_count, count, type);
  // As one column, since the generator makes a long run of each.
  const AnyView all{weights.view().data, probe_count * count, 1, probe_count * count, type};
  if (count > 0) fill_gaussian(all, probe_count * first, 0, 0xD1B54A32D192ED03);
  return weights;
}

void note_error(double& worst, double error) {
  worst = std::isnan(error) ? std::numeric_limits<double>::infinity() : std::max(worst, error);
}

double spectrum_error(std::span<const double> values, const Invariants& invariants, bool singular) {
  long double trace = 0;
  long double squares = 0;
  for (const long double value : values) {
    trace += value;
    squares += value * value;
  }
  if (invariants.frobenius == 0) return squares == 0 ? 0 : std::numeric_limits<double>::infinity();
  // ‖λ − λ_exact‖₂ is at least |Δ trace| / √n and at least |Δ‖λ‖₂|, and ‖λ_exact‖₂ is the Frobenius norm.
  double error = 0;
  if (!singular) {
    note_error(error, std::fabs(static_cast<double>(trace) - invariants.trace) /
                          std::sqrt(static_cast<double>(values.size())));
  }
  note_error(error, std::fabs(static_cast<double>(std::sqrt(squares)) - invariants.frobenius));
  return error / invariants.frobenius;
}

void judge_vectors(Communicator& workers, const VectorErrors& errors, double unit, CheckResult& check) {
  const double residual = workers.max(errors.residual);
  // Values that contradict the matrix's trace or norm stay in the figure, even if the chosen vectors are good.
  double worst = check.passed ? 0 : check.residual.value_or(0);
  note_error(worst, residual == 0 ? 0 : residual / unit);
  check.residual = worst;
  check.orthogonality = workers.max(errors.orthogonality);
  check.passed = worst <= check.bound && *check.orthogonality <= check.bound;
}

void explain_pencil_failure(CheckResult& check, double condition, ScalarType type) {
  if (check.bound < std::cbrt(epsilon_of(type))) return;
  check.cause = fmt::format(
      "the overlap matrix is too near to singular for a result within {:.1e}: the condition "
      "number is about {:.1e}",
      check.bound, condition);
  check.fix = is_single(type) ? "use --precision double, or leave out those directions with --overlap-threshold 1e-3"
                              : "leave out those directions with --overlap-threshold 1e-7, or with a larger threshold";
}

double unit_scale(double norm) {
  return norm > 0 && std::isfinite(norm) ? std::ldexp(1.0, -std::max(std::ilogb(norm), -1000)) : 1;
}

double unscaled_spectrum_error(std::span<const double> values, const Invariants& invariants, bool singular) {
  std::vector<double> scaled(values.begin(), values.end());
  for (double& value : scaled) value *= invariants.scale;
  return spectrum_error(scaled, invariants, singular);
}

void note_gram(double& worst, const Matrix<Complex128>& gram) {
  for (Index j = 0; j < gram.cols(); ++j) {
    for (Index i = 0; i < gram.rows(); ++i)
      note_error(worst, std::sqrt(abs2(gram(i, j) - Complex128{i == j ? 1.0 : 0.0})));
  }
}

CheckResult judge_claim(Communicator& workers, const VectorErrors& errors, double unit, bool vectors, double bound) {
  CheckResult result{.bound = bound};
  judge_vectors(workers, errors, unit, result);
  if (!vectors) result.orthogonality.reset();
  return result;
}

double estimated_norm(const Projections& y, Range image, const Projections& x, Range own, Index column, double value) {
  double squares = 0;
  for (Index p = 0; p < probe_count; ++p)
    squares += abs2(y(image.begin + p, column) - x(own.begin + p, column) * value);
  return std::sqrt(squares / probe_count);
}

void note_orthogonality(double& worst, const Projections& products, Index first, ScalarType type) {
  Projections weights(probe_count, products.cols());
  convert(orthogonality_weights(first, products.cols(), type).view(), weights.view());
  for (Index j = 0; j < products.cols(); ++j) {
    note_error(worst, estimated_norm(products, probe_block(0), weights, probe_block(0), j, 1));
  }
}

CheckBuffers::CheckBuffers(Layout& layout, const ProblemSize& problem, Side side, Index slab)
    : probes(layout.take(problem.length(side), (problem.generalized ? 3 : 2) * probe_count, problem.type)),
      sum(layout.take(probes.rows, probe_count, problem.type)),
      own_sum(layout.take(probes.rows, probe_count, problem.type)),
      weighed(layout.take(probes.rows, problem.generalized ? probe_count : 0, problem.type)),
      weights(layout.take(probe_count, slab, problem.type)),
      products(layout.take(probes.cols, slab, problem.type)) {}

void CheckBuffers::start(Context& context, const AnyMatrix& fingerprint_probes) const {
  context.put(fingerprint_probes.view(), probes);
  fill_zero(context.compute(), own_sum);
}

void CheckBuffers::check_orthogonality(Context& context, AnyConstView slab, Index first, VectorErrors& errors,
                                       const std::function<void(AnyView x, AnyView y)>& weigh) const {
  Queue& queue = context.compute();
  const AnyView some = weights.col_range({0, slab.cols});
  context.put(orthogonality_weights(first, slab.cols, slab.type).view(), some);
  gemm(queue, Op::plain, Op::adjoint, 1, slab, some, 1, own_sum);
  copy(queue, own_sum, sum);
  sum_over_workers(context, sum);
  if (weigh) weigh(sum, weighed);

  // With no gaps, since a copy takes its time for each run.
  const AnyView found{products.data, probe_count, slab.cols, probe_count, slab.type};
  gemm(queue, Op::adjoint, Op::plain, 1, weigh ? weighed : sum, slab, 0, found);
  note_orthogonality(errors.orthogonality, fetch(context, found), first, slab.type);
}

Projections CheckBuffers::project(Context& context, AnyConstView slab) const {
  const AnyView found = products.col_range({0, slab.cols});
  gemm(context.compute(), Op::adjoint, Op::plain, 1, probes, slab, 0, found);
  return fetch(context, found);
}

}  // namespace eigenstream
