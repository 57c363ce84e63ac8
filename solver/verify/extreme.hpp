// The part of the full check that looks for a value missing at the end of the spectrum that a result claims.
#pragma once

#include "solver/types.hpp"

namespace eigenstream {

struct ExtremeClaim {
  const Source& matrix;
  std::optional<Triangle> triangle;  ///< empty for an SVD
  const Source& vectors;             ///< as columns, or as the rows of Vᴴ
  bool left = false;                 ///< they are U
  ScalarType type = ScalarType::float64;
  double last = 0;       ///< the value that is farthest from the end
  double direction = 1;  ///< −1 for the smallest eigenvalues
  double norm = 0;
};

/// Collective. Fails a check that has passed if there is another value beyond the last, by more than its bound allows.
void search_for_missing_value(Context& context, const ExtremeClaim& claim, CheckResult& check);

}  // namespace eigenstream
