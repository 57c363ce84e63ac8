// Kernels that move entries into the band that is chased, and between it and the panels of its narrowing.
#pragma once

#include "ooc/core/stack.hpp"

namespace eigenstream::kernels {

/// a(j + d, j) ← band(d, j), and its mirror image if that is less than `above` from the diagonal.
template <Scalar T>
struct InsertBand {
  View<const T> band;
  View<T> a;
  Index above;
  EIGENSTREAM_PORTABLE void operator()(Index d, Index j, Index /*k*/) const {
    if (j + d >= a.rows) return;
    a(j + d, j) = band(d, j);
    if (0 < d && d < above) a(j, j + d) = conj(band(d, j));
  }
};

/// The steps of one wave of the band narrowing. Step k works on the rows from top(k), in sweep `sweep` − k.
template <Scalar T>
struct NarrowingWave {
  View<T> a;  ///< the band, addressed as a full matrix
  Index wide;
  Index narrow;
  Index sweep;
  Index level;          ///< of step 0; it rises by two from step to step
  bool across = false;  ///< the panels are the adjoints of the diagonal blocks' first rows

  EIGENSTREAM_PORTABLE Index top(Index k) const { return (sweep - k + 1) * narrow + (level + 2 * k) * wide; }

  /// What step k annihilates: its sweep's own columns at first, and later the start of the bulge.
  EIGENSTREAM_PORTABLE T& panel(Index i, Index j, Index k) const {
    return across ? a(top(k) + j, top(k) + i) : a(top(k) + i, top(k) - (level + 2 * k == 0 ? narrow : wide) + j);
  }
  EIGENSTREAM_PORTABLE T oriented(T entry) const { return across ? conj(entry) : entry; }
};

/// Copies out the panels, and of a Hermitian band mirrors the rows that have entered each diagonal block since the last
/// sweep.
template <Scalar T>
struct StartWave {
  NarrowingWave<T> wave;
  Stack<T> panels;
  bool hermitian;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    panels[k](i, j) = wave.oriented(wave.panel(i, j, k));
    const Index top = wave.top(k);
    const Index entered = wave.wide - wave.narrow + j;
    if (hermitian && i < entered) wave.a(top + i, top + entered) = conj(wave.a(top + entered, top + i));
  }
};

/// Puts each R back, and the reflectors in the columns of their sweeps, counted from `first_column`.
template <Scalar T>
struct FinishPanels {
  NarrowingWave<T> wave;
  Stack<const T> panels;
  Stack<const T> v;
  Stack<const T> t;
  View<T> reflectors;
  Index first_column;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    wave.panel(i, j, k) = i <= j ? wave.oriented(panels[k](i, j)) : T{0};
    const Index row = wave.top(k) + i;
    if (reflectors.empty() || row >= reflectors.rows) return;
    reflectors(row, (wave.sweep - k) * wave.narrow + j - first_column) = i == j ? t[k](j, j) : v[k](i, j);
  }
};

/// Two panels of each step, to their places in the factors of an update.
template <Scalar T>
struct CopyPanels {
  Stack<const T> from_left;
  Stack<const T> from_right;
  Stack<T> left;
  Stack<T> right;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    left[k](i, j) = from_left[k](i, j);
    right[k](i, j) = from_right[k](i, j);
  }
};

}  // namespace eigenstream::kernels
