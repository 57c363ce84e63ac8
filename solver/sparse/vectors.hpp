// A worker's share of the vectors of conjugate gradients, and the exchange of their halos.
#pragma once

#include "solver/sparse/tiled_rows.hpp"

namespace eigenstream::sparse {

/// The iterations that are queued between two looks at their sums.
constexpr Index steps_at_once = 32;

/// Shares, parts and strips begin at multiples of this, so that none cuts a block of the preconditioner.
inline Index row_alignment(const CgOptions& options) {
  return options.preconditioner == Preconditioner::block_jacobi ? options.block_size : 1;
}

struct VectorShape {
  Index rows = 0;
  Index halo = 0;      ///< the entries that it needs from other workers
  Index exported = 0;  ///< those of its own that they need
  Index part_size = in_one_part;
};

struct CgVectors {
  /// Vectors that are streamed take nothing from the layout.
  CgVectors(Layout& layout, const VectorShape& shape, const CgOptions& options);

  /// Sets up what lasts through a change of type.
  void prepare(Context& context, const Halo& halo);

  /// Makes the iteration's own vectors anew in this type: the options', or for `mixed` its single form too.
  void set_type(Context& context, ScalarType type);

  Range rows;

  // In double precision. x has a halo.
  PartedVector b;
  PartedVector x;
  PartedVector product;

  // Of the iteration. p has a halo, and so has Chebyshev's z. q may share its memory with `product`.
  PartedVector d;  ///< what is still to be added to x
  PartedVector r;
  PartedVector p;
  PartedVector q;
  PartedVector z;                 ///< empty where the preconditioner is applied on the fly
  PartedVector e;                 ///< of Chebyshev's recurrence
  PartedVector inverse_diagonal;  ///< real

  PartedVector exports;  ///< each part starts with the places in it of the entries that other workers need
  View<CgStep> steps;    ///< the previous one, those that are queued, and the next
  View<SumScratch> scratch;
};

/// The shape, cut into parts unless the vectors leave room for the matrix in `free_bytes`. Throws a usage error if not
/// even parts would.
VectorShape fit_vectors(VectorShape shape, const CgOptions& options, const Resources& worker, Index free_bytes);

/// Collective. Each worker gets just the entries that it needs, from their owners. It overwrites `spare`, which has
/// the vector's type.
void exchange_halo(const StripMaker& maker, const CgVectors& vectors, const PartedVector& vector,
                   const PartedVector& spare);

}  // namespace eigenstream::sparse
