#include "solver/iterative/filter.hpp"

namespace eigenstream {
namespace {

/// The farthest Ritz value falls short of the spectrum's end. If this share of the spread does not make up for that,
/// the filter brings out what lies beyond, and the next estimate has it.
constexpr double far_margin = 0.05;

/// The filtered values gain at least the hyperbolic cosine of this over the damped ones.
constexpr double least_gain = 1.5;

}  // namespace

std::vector<FilterStep> design_filter(const Landmarks& values, Index degree) {
  const double spread = (values.farthest - values.best) * (1 + far_margin);
  if (spread == 0) return {};
  const auto share_of = [&](double value) { return (value - values.best) / spread; };
  const double least_gap = std::pow(least_gain / static_cast<double>(2 * degree), 2);
  const double cut = std::max(share_of(values.unwanted), share_of(values.filtered) + least_gap);
  if (cut >= 1) return {};
  const double centre = values.best + spread * (1 + cut) / 2;
  const double radius = spread * (cut - 1) / 2;
  const double top = (values.best - centre) / radius;
  const double growth = std::acosh(top) - std::acosh(std::max(1.0, (values.filtered - centre) / radius));
  const double most_growth = -std::log(epsilon_of(ScalarType::float32)) / 2;
  if (growth * static_cast<double>(degree) > most_growth) degree = static_cast<Index>(most_growth / growth);
  if (degree < 2) return {};

  // Scaled so that the polynomial is 1 at the best value.
  double ratio = 1 / top;
  std::vector<FilterStep> steps{{ratio / radius, centre, 0}};
  while (std::ssize(steps) < degree) {
    const double next = 1 / (2 * top - ratio);
    steps.push_back({2 * next / radius, centre, -ratio * next});
    ratio = next;
  }
  return steps;
}

}  // namespace eigenstream
