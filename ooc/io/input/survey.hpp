// One pass over a source for its norm, its asymmetry and its entries that are not finite.
#pragma once

#include "ooc/io/source.hpp"

namespace eigenstream {

/// From 0. Places are ordered column by column.
struct Place {
  Index col = 0;
  Index row = 0;
  auto operator<=>(const Place&) const = default;
};

/// The sizes leave out entries that are not finite.
struct Survey {
  double norm = 0;  ///< Frobenius
  double largest = 0;
  Index nonzero = 0;
  Index non_finite = 0;
  Place first_non_finite;
  double asymmetry = 0;  ///< max|a(i, j) − conj a(j, i)|, for a square matrix
  Place most_asymmetric;
};

Survey survey(const Source& source, int threads, Index host_bytes);

}  // namespace eigenstream
