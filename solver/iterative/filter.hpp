// Chebyshev's polynomials as filters, for an operator whose products cost less than keeping a basis does.
#pragma once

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

/// Products in single precision, which move half the bytes, for the work that needs no more. Both are collective.
class RoughProducts {
 public:
  virtual ~RoughProducts() = default;

  /// Replaces each residual A·x − θ·x with p(A)·x − p(θ)·x, for the steps' polynomial p. Rounding errors are relative
  /// to the residual, so they do not limit how small that gets.
  virtual void filter(std::span<const FilterStep> steps, std::span<const double> thetas, AnyView residuals) = 0;

  /// y ← factor·A·x, in the precision of the two.
  virtual void multiply_scaled(double factor, AnyView x, AnyView y) = 0;
};

constexpr ScalarType rough_type_of(ScalarType type) { return make_scalar_type(is_complex_type(type), true); }

/// Estimates of eigenvalues, in their order from the wanted end of the spectrum.
struct Landmarks {
  double best = 0;
  double filtered = 0;  ///< the last of the vectors that are to be filtered
  double unwanted = 0;  ///< where the damping should begin
  double farthest = 0;
};

/// A polynomial of at most this degree. Empty where the best value stands out so far that rounding errors along its
/// vector would swamp the others.
std::vector<FilterStep> design_filter(const Landmarks& values, Index degree);

}  // namespace eigenstream
