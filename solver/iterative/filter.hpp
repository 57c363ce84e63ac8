// Chebyshev's polynomials as filters, for an operator whose products cost less than keeping a basis does.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ooc/core/view.hpp"

namespace eigenstream {

/// One step of the recurrence xₖ₊₁ = gain·(A − centre)·xₖ + keep·xₖ₋₁. The first keeps nothing.
struct FilterStep {
  double gain = 1;
  double centre = 0;
  double keep = 0;
};

/// Collective: y ← the last vectors of the recurrence that starts from x.
using Filter = std::function<void(std::span<const FilterStep> steps, AnyView x, AnyView y)>;

/// Estimates of eigenvalues, in their order from the wanted end of the spectrum.
struct Landmarks {
  double best = 0;
  double filtered = 0;  ///< the last of the vectors that are to be filtered
  double unwanted = 0;  ///< where the damping should begin
  double farthest = 0;
};

/// A polynomial of at most this degree. Empty where the best value stands out so far that rounding errors along its
/// vector would swamp the others.
std::vector<FilterStep> design_filter(const Landmarks& values, Index degree, ScalarType type);

}  // namespace eigenstream
