// Typed BLAS-level operations on matrices in a device's arena.
#pragma once

#include "ooc/core/stack.hpp"
#include "ooc/device/launch.hpp"

namespace eigenstream {

namespace kernels {

template <Scalar T>
struct Fill {
  View<T> a;
  T value;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const { a(i, j) = value; }
};

template <Scalar From, Scalar To>
struct ScaledCopy {
  View<const From> from;
  View<To> to;
  Real<From> factor;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    to(i, j) = scalar_cast<To>(from(i, j) * factor);
  }
};

}  // namespace kernels

template <Scalar T>
void fill_zero(Queue& queue, View<T> a) {
  launch(queue, {a.rows, a.cols}, kernels::Fill<T>{a, T{0}});
}

/// to ← factor·from, where the two are the same matrix or do not overlap.
template <Scalar T>
void copy(Queue& queue, ConstView<T> from, View<T> to, Real<T> factor = 1) {
  launch(queue, {to.rows, to.cols}, kernels::ScaledCopy<T, T>{from, to, factor});
}

/// c[k] ← alpha·op(a[k])·op(b[k]) + beta·c[k]. The inner dimension is not zero.
template <Scalar T>
void gemm(Queue& queue, Op op_a, Op op_b, double alpha, ConstStack<T> a, ConstStack<T> b, double beta, Stack<T> c) {
  if (c.first.empty() || c.count <= 0) return;
  queue.multiply(Product{op_a, op_b, alpha, a.first, b.first, beta, c.first, a.stride, b.stride, c.stride, c.count});
}

template <Scalar T>
void gemm(Queue& queue, Op op_a, Op op_b, double alpha, ConstView<T> a, ConstView<T> b, double beta, View<T> c) {
  gemm<T>(queue, op_a, op_b, alpha, Stack<const T>{a}, Stack<const T>{b}, beta, Stack<T>{c});
}

}  // namespace eigenstream
