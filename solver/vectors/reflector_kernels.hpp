// Kernels that turn a group of stored reflectors into block reflectors I − V·T·Vᴴ, one for each link of their chains.
#pragma once

#include "ooc/core/stack.hpp"
#include "solver/state/reflector_shape.hpp"

namespace eigenstream::kernels {

/// Item k of a batch is a link of one of `count` neighbouring groups. Each group is a link further down than the one
/// before it, so that they share no rows; a link that does not exist is the identity.
template <Scalar T>
struct ReflectorGroups {
  StoredReflectors<T> stored;
  Index first_link = 0;
  Index count = 1;
  Index width = 0;  ///< of a group, if there are several

  EIGENSTREAM_PORTABLE Index column(Index k) const { return stored.cols.begin + k % count * width; }
  EIGENSTREAM_PORTABLE Index link(Index k) const { return first_link + k / count + k % count; }
};

template <Scalar T>
struct ExpandReflectors {
  ReflectorGroups<T> groups;
  Stack<T> v;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    const Index link = groups.link(k);
    const Index first = groups.column(k);
    v[k](i, j) = link < 0 ? T{0} : groups.stored.entry(groups.stored.shape.pivot(first, link) + i, first + j, link);
  }
};

/// T ← diag(tau).
template <Scalar T>
struct StartTriangles {
  ReflectorGroups<T> groups;
  Stack<T> t;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    t[k](i, j) = i == j && groups.link(k) >= 0 ? groups.stored.tau(groups.column(k) + j, groups.link(k)) : T{0};
  }
};

/// Joins neighbouring diagonal blocks of T of order `size`, by T₁₂ = −T₁·G₁₂·T₂ with G = VᴴV. The first pass keeps
/// G₁₂·T₂ in G's diagonal block 1, which earlier joins have finished with.
template <Scalar T>
struct JoinTriangles {
  Stack<T> gram;
  Stack<T> t;
  Index size;
  bool second_pass;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index pair_and_j, Index k) const {
    const Index first = pair_and_j / size * 2 * size;
    const Index second = first + size;
    const Index j = pair_and_j % size;
    if (second + j >= t.first.cols) return;
    const View<T> g = gram[k];
    const View<T> triangle = t[k];
    T sum{0};
    if (second_pass) {
      for (Index l = i; l < size; ++l) sum += triangle(first + i, first + l) * g(first + l, first + j);
      triangle(first + i, second + j) = -sum;
    } else {
      for (Index l = 0; l <= j; ++l) sum += g(first + i, second + l) * triangle(second + l, second + j);
      g(first + i, first + j) = sum;
    }
  }
};

}  // namespace eigenstream::kernels
