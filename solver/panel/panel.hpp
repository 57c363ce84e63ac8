// Householder QR of tall panels, in the compact WY form Q = I − V·T·Vᴴ.
#pragma once

#include "ooc/device/layout.hpp"

namespace eigenstream {

/// The widest panel that one kernel factors, and so the widest band that is chased.
constexpr Index narrow_panel = 64;

/// Leaves R in each panel's upper triangle and rubbish below it. V and T are written in full, zeros included; a panel
/// with fewer rows than columns has zero columns in both. `exchange` has cuda::panel_exchange_bytes.
template <Scalar T>
void factor_panels(Queue& queue, Stack<T> a, Stack<T> v, Stack<T> t, std::span<std::byte> exchange);

/// The same for one panel of any width. The work for a panel serves every smaller one.
void factor_wide_panel(Queue& queue, AnyView a, AnyView v, AnyView t, std::span<std::byte> work);
Index panel_work_bytes(Index rows, Index width, ScalarType type);

/// For the explicit QR of matrices of up to rows × width.
struct QrBuffers {
  QrBuffers(Layout& layout, Index rows, Index width, ScalarType type);

  /// Leaves R in the upper triangle of `a`, which has no more columns than rows.
  void factor(Queue& queue, AnyView a) const;
  /// The orthonormal factor of the last matrix factored, which has the shape of `q` and may be `q`.
  void form_q(Queue& queue, AnyView q) const;

  AnyView v;
  AnyView t;
  AnyView small;
  std::span<std::byte> work;
};

namespace cpu {
template <Scalar T>
void factor_panels(Stack<T> a, Stack<T> v, Stack<T> t);
}

namespace cuda {

/// Rows of a panel below which it is not worth another block.
constexpr Index panel_rows_per_block = 256;

/// Each block publishes a row of partial sums and each panel its pivot row, in two generations, beside a counter.
constexpr Index panel_exchange_bytes(Index rows, Index width, Index count, Index entry_bytes) {
  return round_up(count * Index{sizeof(unsigned)}, arena_alignment) +
         2 * count * (ceil_div(rows, panel_rows_per_block) + 1) * width * entry_bytes;
}

/// Does nothing if the device has a nonzero number at `done`.
template <Scalar T>
void factor_panels(Queue& queue, Stack<T> a, Stack<T> v, Stack<T> t, std::span<std::byte> exchange,
                   const unsigned* done = nullptr);

/// Sets `accepted` on the device to whether the panel is conditioned well enough. If not, it is left as it was, and V
/// and T are rubbish. `small` is as large as T.
template <Scalar T>
void factor_by_gram(Queue& queue, View<T> a, View<T> v, View<T> t, View<T> small, unsigned* accepted);

}  // namespace cuda
}  // namespace eigenstream
