// Products of a long basis with a block of a few vectors. Memory bounds them, so the copies and the square tiles with
// which a library prepares for a general product would take most of the time. Other shapes go to the library.
#pragma once

#include "ooc/algebra/algebra.hpp"

namespace eigenstream {

/// products ← xᴴ·y, of this worker's rows.
void multiply_across(Queue& queue, AnyConstView x, AnyConstView y, AnyView products);

/// y ← alpha·x·weights + beta·y, where beta is 0 or 1.
void combine_columns(Queue& queue, double alpha, AnyConstView x, AnyConstView weights, double beta, AnyView y);

}  // namespace eigenstream
