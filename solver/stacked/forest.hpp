// Divide and conquer on every item of a stack, level by level and wholly on the device. Deflation and the secular
// equations are those of solver/tree/. Since all the vectors are wanted and fit, they are multiplied out on the way up.
#pragma once

#include "ooc/device/layout.hpp"
#include "solver/stacked/forest_kernels.hpp"
#include "solver/stacked/shape.hpp"

namespace eigenstream {

template <Scalar T>
struct Forest {
  /// `diagonals` are a StackedReduction's.
  Forest(Layout& layout, const StackedShape& stack, View<const double> diagonals);

  void run(Queue& queue) const;

  StackedShape shape;
  Stack<double> values;  ///< eigenvalues ascend, and singular values descend
  Stack<T> left;         ///< the eigenvectors, or U with zeros below it
  Stack<T> right;

 private:
  using R = Real<T>;

  /// One side's vectors, at the even depths and at the odd ones.
  struct Levels {
    Levels(Layout& layout, const StackedShape& shape, Index order);
    Stack<R> at(int depth) const { return depth % 2 == 0 ? even : odd; }
    Stack<R> even;
    Stack<R> odd;
  };

  template <class Work>
  void for_each_side(const Work& work) const;
  void merge_vectors(Queue& queue, kernels::ForestLevel level, Side side, const Levels& levels) const;

  kernels::ForestTables tables_;
  Levels left_levels_;
  Levels right_levels_;
};

}  // namespace eigenstream
