// A small residual shows that a value is an eigenvalue, and not that it is an extreme one. The search gives that
// evidence: Lanczos recurrences from fresh random vectors, kept orthogonal to the vectors found.
//
// With p₀, p₁, ... a recurrence's orthonormal polynomials, its unit start vector has a weight of at most 1 / Σ pⱼ(t)²
// on the eigenvalues from t on (Chebyshev, Markov and Stieltjes). Gaussian vectors are most unlikely to have so little
// weight on any one eigenvector, so a large sum shows that there is none.
#pragma once

#include "ooc/algebra/algebra.hpp"

namespace eigenstream {

struct SearchBuffers {
  /// With 4 probes or more.
  SearchBuffers(Layout& layout, Index rows, Index probes, ScalarType type);

  /// The same memory, for a type that is no larger.
  SearchBuffers in_precision_of(ScalarType type) const;

  AnyView previous;
  AnyView current;
  AnyView next;
  AnyView filtered;  ///< Σ pⱼ(t)·xⱼ, which is rich in the eigenvectors near and beyond t
  AnyView products;
  AnyView weights;
  std::span<std::byte> sums;  ///< for any inner products of such vectors
};

struct Search {
  /// Collective: y ← M·x, for a Hermitian M of a norm near 1.
  std::function<void(AnyView x, AnyView y)> multiply;
  /// Collective: takes the vectors found out of x.
  std::function<void(AnyView x)> deflate;
  double limit = 0;
  Index most_steps = 0;
  std::uint64_t seed = 0;
  /// Of this worker's, if the workers share the vectors' rows. Otherwise all have the whole of the same vectors.
  std::optional<Index> first_row;
};

/// `none` is wrong with a probability under 10⁻⁶, and `one` is certain.
enum class Beyond : std::uint8_t { none, one, unknown };

/// Collective. Whether the deflated matrix has an eigenvalue above the limit. Unless the answer is `none`,
/// `filtered` then has columns of about unit length.
Beyond search_beyond(Context& context, const SearchBuffers& buffers, const Search& search);

}  // namespace eigenstream
