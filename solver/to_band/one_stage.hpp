// For a band of 1: reduces a Hermitian matrix that is whole on one device straight to tridiagonal form, a column at a
// time. While the matrix fits a GPU's shared memory and cache, that takes less time than the band's launches.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "solver/state/reduction.hpp"

namespace eigenstream {

/// The kernel's threads keep whole vectors in their registers.
constexpr Index largest_one_stage_order = 4096;
/// Its warps take whole runs of rows.
constexpr Index one_stage_padding = 256;

struct OneStageBuffers {
  OneStageBuffers(Layout& layout, Index n, ScalarType type)
      : a(layout.take(round_up(n, one_stage_padding), n, type)),
        v(layout.take(a.rows, n, type)),
        diagonals(layout.take(n, 2, real_type_of(type))),
        exchange(layout.take(2 * n, 2, type)) {}

  AnyView a;          ///< with both triangles, and zeros below them; it is destroyed
  AnyView v;          ///< gets the reflectors below its diagonal, as reflector_shape.hpp has them
  AnyView diagonals;  ///< gets the main one, and the n − 1 entries below it
  AnyView exchange;   ///< between the kernel's blocks
};

/// On the only worker. Fills the reflectors, if they are kept.
Diagonals reduce_in_one_stage(Context& context, TiledMatrix matrix, Reflectors& reflectors, ScalarType type);

namespace cuda {
template <Scalar T>
void tridiagonalize(Queue& queue, const OneStageBuffers& buffers);
}

}  // namespace eigenstream
