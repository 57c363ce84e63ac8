// Reduces every item of a stack to a real tridiagonal or upper bidiagonal matrix, in one stage and in step.
#pragma once

#include "ooc/device/layout.hpp"
#include "solver/stacked/reduction_kernels.hpp"
#include "solver/stacked/shape.hpp"

namespace eigenstream {

template <Scalar T>
struct StackedReduction {
  StackedReduction(Layout& layout, const StackedShape& stack);

  /// Needs the whole of each item in `a`, with entries of at most about 1.
  void run(Queue& queue) const;

  StackedShape shape;
  Stack<T> a;  ///< column j becomes the left reflector j, with its 1 and the zeros above that
  Stack<T> right_reflectors;
  // These have the items one below the other.
  View<T> taus;            ///< of the left reflectors and of the right ones
  View<double> diagonals;  ///< the main one and the one beside it, which ends with a zero

 private:
  kernels::ReflectorStep<T> step(kernels::Operand operand, Index j) const;
  void update(Queue& queue, Index first) const;

  Index width_;    ///< the columns that are reduced between two updates of A
  Stack<T> left_;  ///< A − left·rightᴴ is the matrix so far
  Stack<T> right_;
  Stack<T> column_;
  Stack<T> row_;
  Stack<T> partials_;
  Stack<T> dots_;
  Stack<Real<T>> overlaps_;
  View<kernels::StepScalars<T>> scalars_;
};

}  // namespace eigenstream
