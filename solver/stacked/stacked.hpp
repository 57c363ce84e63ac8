// The direct method's stages over a stack of matrices at once. Each launch serves all the items, so that the latency
// which bounds one small problem is shared among them, and nothing waits for the host.
#pragma once

#include "solver/stacked/forest.hpp"
#include "solver/stacked/reduction.hpp"
#include "solver/stacked/reflectors.hpp"

namespace eigenstream {

template <Scalar T>
class StackedSolver {
 public:
  StackedSolver(Layout& layout, const StackedShape& shape)
      : reduction_(layout, shape), forest_(layout, shape, reduction_.diagonals), back_transform_(layout, shape) {}

  /// For the caller to fill: the whole of each item, finite and with entries of at most about 1. It is destroyed.
  Stack<T> matrices() const { return reduction_.a; }

  void run(Queue& queue) const {
    const StackedShape& shape = reduction_.shape;
    reduction_.run(queue);
    forest_.run(queue);
    if (!shape.vectors) return;
    back_transform_.apply(queue, reduction_.a, &reduction_.taus(0, 0), left());
    if (shape.singular) back_transform_.apply(queue, reduction_.right_reflectors, &reduction_.taus(0, 1), right());
  }

  /// Eigenvalues ascend, and singular values descend.
  Stack<double> values() const { return forest_.values; }
  /// The eigenvectors, or U.
  Stack<T> left() const { return forest_.left; }
  /// V.
  Stack<T> right() const { return forest_.right; }

 private:
  StackedReduction<T> reduction_;
  Forest<T> forest_;
  StackedBackTransform<T> back_transform_;
};

}  // namespace eigenstream
