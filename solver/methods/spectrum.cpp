#include "solver/methods/spectrum.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"

namespace eigenstream {

Range requested_indices(Index n, const Subset& subset) {
  switch (subset.kind) {
    case Subset::Kind::smallest:
    case Subset::Kind::largest:
      if (subset.count < 1 || subset.count > n) {
        throw usage_error(fmt::format("{} eigenvalues were asked of a matrix of order {}", subset.count, n),
                          fmt::format("ask for 1 to {}", n));
      }
      return subset.kind == Subset::Kind::smallest ? Range{0, subset.count} : Range{n - subset.count, n};
    case Subset::Kind::index:
      if (subset.indices.begin < 0 || subset.indices.empty() || subset.indices.end > n) {
        throw usage_error(fmt::format("the index range {}:{} is empty or does not fit a matrix of order {}",
                                      subset.indices.begin, subset.indices.end, n),
                          fmt::format("give --index I:J with 0 <= I < J <= {}", n));
      }
      return subset.indices;
    case Subset::Kind::interval:
      if (!(subset.low < subset.high)) {
        throw usage_error(fmt::format("the interval ({}, {}] is empty", subset.low, subset.high),
                          "give --interval LO:HI with LO < HI");
      }
      return {0, n};
    default:
      return {0, n};
  }
}

double SolverResult::condition() const {
  double worst = 1;
  for (const Pass& pass : passes) worst = std::max(worst, pass.condition);
  return worst;
}

Index SolverResult::below_error() const {
  Index count = 0;
  for (std::size_t j = 0; j < values.size(); ++j) count += std::fabs(values[j]) < errors[j] ? 1 : 0;
  return count;
}

void estimate_errors(SolverResult& result, const ProblemSize& problem) {
  double size = result.norm;
  for (const Pass& pass : result.passes) size = std::max(size, pass.matrix_norm / pass.overlap_norm * pass.condition);
  const double error = std::max(rounding_error(problem.rows(), problem.type), result.check.residual.value_or(0));
  result.errors.assign(result.values.size(), error * size);
}

void require_representable(double norm, ScalarType type) {
  const bool single = is_single(type);
  if (norm > (single ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max())) {
    throw usage_error("the largest value of the result is beyond the range of the working precision",
                      single ? "use --precision double" : "divide the matrix by a constant");
  }
}

SolverResult select_values(std::span<const double> spectrum, const Invariants& invariants, const ProblemSize& problem,
                           const Subset& subset, Verify verify) {
  SolverResult result{.indices = requested_indices(problem.n, subset)};
  result.norm = std::max(std::fabs(spectrum.front()), std::fabs(spectrum.back())) / invariants.scale;
  result.frobenius = static_cast<long double>(invariants.frobenius) / invariants.scale;
  require_representable(result.norm, problem.type);

  // An interval is judged on the values as the caller will see them.
  const auto unscaled = [&](double value) { return rounded_to(problem.type, value / invariants.scale); };
  std::tie(result.lowest, result.highest) = std::minmax({unscaled(spectrum.front()), unscaled(spectrum.back())});
  if (subset.kind == Subset::Kind::interval) {
    const auto after = [&](double limit) {
      return std::ranges::upper_bound(spectrum, limit, {}, unscaled) - spectrum.begin();
    };
    result.indices = {after(subset.low), after(subset.high)};
  }
  for (Index i = result.indices.begin; i < result.indices.end; ++i) result.values.push_back(unscaled(spectrum[i]));

  result.check.bound = accuracy_bound(problem.rows(), problem.type);
  if (verify != Verify::none) {
    result.check.residual = spectrum_error(spectrum, invariants, problem.singular());
    result.check.passed = *result.check.residual <= result.check.bound;
  }
  return result;
}

}  // namespace eigenstream
