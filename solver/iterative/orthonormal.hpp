// Inner products and orthonormal bases of vectors whose rows the workers share.
#pragma once

#include "ooc/algebra/algebra.hpp"

namespace eigenstream {

/// Collective: products ← xᴴ·y on every worker, from this worker's rows of x and y. Here and below, `sums` are from
/// take_thin_sums.
void inner_products(Context& context, AnyConstView x, AnyConstView y, AnyView products, std::span<std::byte> sums);

/// Collective. The lengths of x's columns. `spare` has room for their Gram matrix.
std::vector<double> column_lengths(Context& context, AnyConstView x, AnyView spare, std::span<std::byte> sums);

/// In host memory.
void reverse_columns(AnyView matrix);

/// Collective. Makes the columns of a block nearly orthonormal. If it is orthogonal to a basis already, extending that
/// then takes one pass over it, where it would take two. `spare` has room for their Gram matrix.
void condition_block(Context& context, AnyView block, AnyView spare, std::span<std::byte> sums);

struct Extension {
  AnyView basis;         ///< this worker's rows
  Range fresh;           ///< the columns to make orthonormal, to one another and to those before them
  AnyView coefficients;  ///< room for a row for each column up to the last of those, and a column for each of those
  std::span<std::byte> sums;
  /// Adds random vectors of this length to the fresh columns.
  std::function<void(double length)> add_noise;
};

/// Collective. The new columns span the old ones to rounding error, and random directions make up for a lack of rank.
void extend_basis(Context& context, const Extension& extension);

}  // namespace eigenstream
