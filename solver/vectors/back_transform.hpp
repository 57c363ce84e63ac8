// Stage 5, second part: multiplies a slab by a reduction's orthogonal factor, as its reflectors stream past.
#pragma once

#include "solver/state/reduction.hpp"

namespace eigenstream {

/// The least scratch that `apply_reflectors` works in; it makes larger batches of more.
Index back_transform_bytes(const ReflectorShape& shape, const Blocking& blocking, ScalarType type);

/// The T of each block of stage 1's reflectors, which the first round forms for the later ones. There may be no room.
struct KeptTriangles {
  AnyView side_by_side;
  bool formed = false;
};

/// Collective: slab ← Q·slab, where a worker's slab may be empty. `mailboxes` is for ColumnBlocks::stream, and `share`
/// is this call's part of the stage's work.
void apply_reflectors(const Solve& solve, const Reflectors& reflectors, AnyView slab, std::span<std::byte> scratch,
                      AnyView mailboxes, KeptTriangles& kept, double share);

/// The same pair for slab ← Qᴴ·slab, made for few columns. Below its n rows the slab has twice the wide band's width of
/// zeros.
Index adjoint_transform_bytes(const ReflectorShape& shape, const Blocking& blocking, ScalarType type);
void apply_adjoint_reflectors(const Solve& solve, const Reflectors& reflectors, AnyView slab,
                              std::span<std::byte> scratch, AnyView mailboxes, double share);

namespace cpu {

/// Applies stage 3's reflectors, of any band.
template <Scalar T>
void apply_chains_fused(const StoredReflectors<T>& stored, View<T> slab);

}  // namespace cpu

namespace cuda {

/// Applies stage 3's reflectors with the slab's rows held in registers. Returns false, having done nothing, unless the
/// band is 64, the card has fast matrix units for the type, and the scratch is enough. The slab's columns have
/// norms of about 1 at most, and must start at multiples of 16 bytes. Up to three rows past its last may be set to
/// zero.
template <Scalar T>
bool apply_chains_fused(Queue& queue, const StoredReflectors<T>& stored, View<T> slab, std::span<std::byte> scratch);

/// Applies chains of reflectors with no products at all.
template <Scalar T>
void apply_thin_chains(Queue& queue, const StoredReflectors<T>& stored, View<T> slab);

}  // namespace cuda
}  // namespace eigenstream
