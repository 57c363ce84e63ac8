// A stack of problems that are whole on one device, and that every stage takes together.
#pragma once

#include "ooc/core/scalar.hpp"

namespace eigenstream {

struct StackedShape {
  Index rows = 0;  ///< at least `cols`
  Index cols = 0;
  Index count = 0;
  bool singular = false;
  bool vectors = true;

  /// The order of a matrix of vectors, or 0 if there is no such matrix.
  Index left_order() const { return vectors ? cols : 0; }
  Index right_order() const { return singular ? left_order() : 0; }
};

}  // namespace eigenstream
