// Products of a long basis with a block of a few vectors. Memory bounds them, so the copies and the square tiles with
// which a library prepares for a general product would take most of the time. Other shapes go to the library.
#pragma once

#include "ooc/algebra/algebra.hpp"

namespace eigenstream {

/// The device memory in which a GPU adds up the inner products of vectors with that many rows. It may be empty.
std::span<std::byte> take_thin_sums(Layout& layout, Index rows, ScalarType type);

/// products ← xᴴ·y, of this worker's rows. Without `sums`, a GPU leaves it to the library.
void multiply_across(Queue& queue, AnyConstView x, AnyConstView y, AnyView products, std::span<std::byte> sums);

/// y ← alpha·x·weights + beta·y, where beta is 0 or 1.
void combine_columns(Queue& queue, double alpha, AnyConstView x, AnyConstView weights, double beta, AnyView y);

/// x ← x·L⁻ᴴ, for a Cholesky factor L.
void divide_columns(Queue& queue, AnyConstView lower, AnyView x);

/// As fill_random, but a GPU draws long vectors itself, and from another sequence.
void draw_columns(Context& context, AnyView x, std::uint64_t seed, Index row, Index col = 0);

}  // namespace eigenstream
