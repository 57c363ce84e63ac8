// The entrywise kernels behind ooc/algebra/algebra.hpp.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream::kernels {

/// to ← alpha·op(from), or that added to it, with a weight for each column or row unless `weights` is null.
template <Scalar T>
struct Combine {
  View<const T> from;
  View<T> to;
  Real<T> alpha;
  const Real<T>* weights;
  bool transposed;
  bool conjugated;
  bool added;
  bool by_rows;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    const T entry = transposed ? from(j, i) : from(i, j);
    const T term = (conjugated ? conj(entry) : entry) * (weights == nullptr ? alpha : alpha * weights[by_rows ? i : j]);
    to(i, j) = added ? to(i, j) + term : term;
  }
};

enum class Pattern : std::uint8_t { identity, upper, hermitian };

/// Makes a matrix the identity, its own upper triangle, or the Hermitian matrix of its lower triangle.
template <Scalar T>
struct Impose {
  View<T> a;
  Pattern pattern;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    if (pattern == Pattern::identity) a(i, j) = T{static_cast<Real<T>>(i == j)};
    if (pattern == Pattern::upper && i > j) a(i, j) = T{0};
    if (pattern == Pattern::hermitian && i <= j) a(i, j) = i == j ? T{real(a(i, j))} : conj(a(j, i));
  }
};

/// Multiplies each entry by 1 − ε, 1 or 1 + ε, as a hash of its place has it.
template <Scalar T>
struct Dither {
  View<T> a;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    auto hash = static_cast<std::uint64_t>(i + (j << 32)) * 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93;
    const auto choice = static_cast<int>((hash >> 32) * 3 >> 32) - 1;
    a(i, j) = a(i, j) * (1 + static_cast<Real<T>>(choice) * std::numeric_limits<Real<T>>::epsilon());
  }
};

/// sums(s, j) += weight·Σ|a(i, j)|² over the rows s, s + stripes, ...
template <Scalar T>
struct AddSquares {
  View<const T> a;
  View<double> sums;
  double weight;
  EIGENSTREAM_PORTABLE void operator()(Index stripe, Index j, Index /*k*/) const {
    double sum = 0;
    for (Index i = stripe; i < a.rows; i += sums.rows) sum += abs2(scalar_cast<Wide<T>>(a(i, j)));
    sums(stripe, j) += weight * sum;
  }
};

}  // namespace eigenstream::kernels
