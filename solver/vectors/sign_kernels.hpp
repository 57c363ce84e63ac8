// Kernels that make each vector's largest entry real and positive. Of equal entries, the first counts.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream::kernels {

/// candidates(s, j) ← the row of the largest among rows s, s + stripes, ... of column j.
template <Scalar T>
struct FindCandidates {
  View<const T> z;
  View<Index> candidates;
  EIGENSTREAM_PORTABLE void operator()(Index stripe, Index j, Index /*k*/) const {
    Index best = stripe;
    Real<T> largest = 0;
    for (Index i = stripe; i < z.rows; i += candidates.rows) {
      const Real<T> size = abs2(z(i, j));
      if (size > largest) {
        largest = size;
        best = i;
      }
    }
    candidates(stripe, j) = best;
  }
};

/// Each column's largest entry so far, of a matrix that is seen in blocks of rows.
template <Scalar T>
struct Leaders {
  Index* rows;
  T* entries;
};

template <Scalar T>
struct UpdateLeaders {
  View<const T> z;
  Index first_row;
  View<const Index> candidates;
  Leaders<T> leaders;
  EIGENSTREAM_PORTABLE void operator()(Index j, Index /*unused*/, Index /*k*/) const {
    Index best = candidates(0, j);
    for (Index stripe = 1; stripe < candidates.rows; ++stripe) {
      const Index i = candidates(stripe, j);
      if (abs2(z(i, j)) > abs2(z(best, j)) || (abs2(z(i, j)) == abs2(z(best, j)) && i < best)) best = i;
    }
    if (!(abs2(z(best, j)) > abs2(leaders.entries[j]))) return;
    leaders.rows[j] = first_row + best;
    leaders.entries[j] = z(best, j);
  }
};

/// A negative `first_row` is for a matrix that follows another's leaders.
template <Scalar T>
struct ApplyPhases {
  View<T> z;
  Index first_row;
  Leaders<T> leaders;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    const T leader = leaders.entries[j];
    if constexpr (is_complex<T>) {
      const T entry = z(i, j) * (conj(leader) / std::sqrt(abs2(leader)));
      z(i, j) = first_row >= 0 && first_row + i == leaders.rows[j] ? T{real(entry)} : entry;
    } else if (leader < 0) {
      z(i, j) = -z(i, j);
    }
  }
};

}  // namespace eigenstream::kernels
