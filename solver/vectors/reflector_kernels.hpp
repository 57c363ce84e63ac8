// Kernels that turn a group of stored reflectors into block reflectors I − V·T·Vᴴ, one for each link of their chains.
#pragma once

#include "ooc/core/stack.hpp"
#include "solver/state/reflector_shape.hpp"

namespace eigenstream::kernels {

template <Scalar T>
struct ExpandReflectors {
  StoredReflectors<T> stored;
  Index first_link;
  Stack<T> v;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    const Index link = first_link + k;
    v[k](i, j) = stored.entry(stored.shape.pivot(stored.cols.begin, link) + i, stored.cols.begin + j, link);
  }
};

/// T ← diag(tau).
template <Scalar T>
struct StartTriangles {
  StoredReflectors<T> stored;
  Index first_link;
  Stack<T> t;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    t[k](i, j) = i == j ? stored.tau(stored.cols.begin + j, first_link + k) : T{0};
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
