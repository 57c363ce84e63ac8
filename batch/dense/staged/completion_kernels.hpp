// The columns that make a thin U square are the last of Q in U = Q·R.
#pragma once

#include "batch/dense/staged/transfers.hpp"
#include "solver/panel/householder.hpp"

namespace eigenstream::batch::staged {

/// y ← (I − tau·v·vᴴ)·y for the reflector of x from row j on. A lane touches the same rows of y for every j.
template <Scalar T>
EIGENSTREAM_PORTABLE void reflect_column(Index lane, Index j, Index rows, const T* x, T scale, T tau, T* y,
                                         Index stride) {
  const Index first = j + (lane - j % WarpLanes::count + WarpLanes::count) % WarpLanes::count;
  const auto v = [&](Index i) { return i == j ? T{1} : x[i] * scale; };
  T overlap{0};
  for (Index i = first; i < rows; i += WarpLanes::count) overlap += conj(v(i)) * y[i * stride];
  overlap = WarpLanes::total(overlap) * tau;
  for (Index i = first; i < rows; i += WarpLanes::count) y[i * stride] -= v(i) * overlap;
}

/// Step j of the QR factorization. Column j stays as it is, and each task finds its reflector.
template <Scalar T>
struct FactorBasis {
  Index j;
  Stack<T> u;
  Stack<Householder<T>> reflectors;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index task, Index k) const {
    const T* x = &u[k](0, j);
    Real<T> tail = 0;
    for (Index i = j + 1 + lane; i < u.first.rows; i += WarpLanes::count) tail += abs2(x[i]);
    const Householder<T> h = make_householder(x[j], WarpLanes::total(tail));
    if (task > 0) reflect_column(lane, j, u.first.rows, x, h.scale, conj(h.tau), &u[k](0, j + task), 1);
    if (task == 0 && lane == 0) reflectors[k](j, 0) = h;
  }
};

/// A task forms one further column where it is stored. Its length and its products with the stored U are checked.
template <Scalar T>
struct FormComplement {
  core::Chunk<T> chunk;
  Stack<T> u;
  Stack<Householder<T>> reflectors;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index task, Index k) const {
    const Index column = chunk.cols + task;
    const auto rows = core::Steps<Index>{lane, chunk.rows, WarpLanes::count};
    for (const Index i : rows) chunk.left(k, i, column) = T{static_cast<Real<T>>(i == column)};
    for (Index j = chunk.cols - 1; j >= 0; --j) {
      const Householder<T> h = reflectors[k](j, 0);
      reflect_column(lane, j, chunk.rows, &u[k](0, j), h.scale, h.tau, &chunk.left(k, 0, column), chunk.left.row);
    }
    if (chunk.verify == Verify::none) return;
    Real<T> worst = 0;
    for (Index j = 0; j <= chunk.cols; ++j) {
      const bool itself = j == chunk.cols;
      T overlap{0};
      for (const Index i : rows) overlap += conj(chunk.left(k, i, itself ? column : j)) * chunk.left(k, i, column);
      worst = core::larger(worst, peak_of(WarpLanes::total(overlap) - T{static_cast<Real<T>>(itself)}));
    }
    if (lane == 0 && worst > chunk.bound && chunk.status[k] == Status::good) chunk.status[k] = Status::inaccurate;
  }
};

}  // namespace eigenstream::batch::staged
