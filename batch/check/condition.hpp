// How every dense LU kernel decides that an item is singular: its condition number in the 1-norm is about 1/ε or more.
//
// A screen clears most items with one substitution down L and one up U, whose right-hand sides take the signs that make
// the unknowns grow, as LINPACK's do. The sum of those unknowns' sizes is seldom much below ‖A⁻¹‖₁, and mostly above.
// An item in doubt then gets a round of Hager's method, on which LAPACK's gecon is built: a solve with Aᵀ for the signs
// of those unknowns names the largest column of A⁻¹, and a solve with A measures it.
#pragma once

#include "batch/check/number.hpp"

namespace eigenstream::batch::core {

/// From ¾ to 1, and so irregular that the entries of no plain matrix cancel against it.
template <class V>
EIGENSTREAM_PORTABLE V uneven_one(unsigned row) {
  const unsigned spread = (row + 1) * 0x9E3779B9U;
  return splat<V>(1 - static_cast<float>((spread * spread) >> 16) * 0x1p-18F);
}

/// The larger of sum ± term.
template <class N>
EIGENSTREAM_PORTABLE N grow(N sum, N term) {
  return sum + select(real_part(conjugate(sum) * term) < 0, N{} - term, term);
}

/// The same for a positive term.
template <class N, class V>
EIGENSTREAM_PORTABLE N grow_by(N sum, V term) {
  return sum + from_real<N>(real_part(sum) < 0 ? -term : term);
}

/// The right-hand side of Aᵀ for an unknown of the screen: at most 1 in size, and such that their product is positive.
template <class N>
EIGENSTREAM_PORTABLE N aligned_with(N unknown, unsigned row) {
  using V = decltype(real_part(unknown));
  const V size = absolute(unknown);
  return select(size > 0, conjugate(unknown) * reciprocal(size), from_real<N>(splat<V>(1))) * uneven_one<V>(row);
}

/// The limit is 1/ε over this. The rounding errors of a diagonal entry's updates add up when they are alike, and left
/// the factors of n·I − ones a condition number as low as 0.75/ε up to order 40, and 0.33/ε up to 500.
EIGENSTREAM_PORTABLE inline float strictness(Index order) {
  return order < 30 ? 1 + static_cast<float>(order) / 10 : 4;
}

/// NaN counts as singular.
template <class V>
EIGENSTREAM_PORTABLE auto is_singular(V norm, V inverse_norm, Index order) {
  return !(norm * inverse_norm * splat<V>(strictness(order)) < 1 / Limits<V>::epsilon());
}

/// Whether the screen's sum is too near the limit to clear the item. In single precision ordinary items come so near
/// that a wide margin would cost time.
template <class V>
EIGENSTREAM_PORTABLE auto is_in_doubt(V norm, V grown) {
  constexpr int margin = sizeof(LaneType<V>) == sizeof(float) ? 12 : 1 << 16;
  return !(norm * grown < 1 / (margin * Limits<V>::epsilon()));
}

}  // namespace eigenstream::batch::core
