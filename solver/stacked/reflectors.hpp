// The back-transform of every item of a stack, by block reflectors I − V·T·Vᴴ.
#pragma once

#include "ooc/device/layout.hpp"
#include "solver/stacked/shape.hpp"

namespace eigenstream {

namespace kernels {

/// T ← diag(tau) for each group of each item, and zeros for the part of VᴴV that a short last group lacks.
template <Scalar T>
struct StartStackedTriangles {
  const T* taus;
  Index n;
  Index groups;
  Stack<T> gram;
  Stack<T> t;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index k) const {
    const Index column = k % groups * t.first.cols + j;
    t[k](i, j) = i == j && column < n ? taus[k / groups * n + column] : T{0};
    gram[k](i, j) = T{0};
  }
};

}  // namespace kernels

template <Scalar T>
class StackedBackTransform {
 public:
  StackedBackTransform(Layout& layout, const StackedShape& shape);

  /// z ← H₀·H₁⋯z, for the columns of `reflectors` and `taus` as a StackedReduction leaves them.
  void apply(Queue& queue, Stack<T> reflectors, const T* taus, Stack<T> z) const;

 private:
  Index width_;
  Index groups_;
  Stack<T> triangles_;  ///< of each item's groups in turn
  Stack<T> grams_;
  Stack<T> folded_;
};

}  // namespace eigenstream
