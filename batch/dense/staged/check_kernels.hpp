// The parts of a large item's check that lie between its products. It tests what core/check.hpp tests, from the
// results as they were stored.
#pragma once

#include "batch/dense/staged/transfers.hpp"

namespace eigenstream::batch::staged {

/// The stored results and the item's scale.
template <Scalar T>
struct StoredResults {
  core::Chunk<T> chunk;
  const ItemScale<Real<T>>* scales;

  EIGENSTREAM_PORTABLE Real<T> value(Index k, Index j) const {
    return core::rescale(chunk.values(k, j, 0), scales[k].first, scales[k].second);
  }
};

template <Scalar T>
struct FetchVectors {
  core::Chunk<T> chunk;
  Stack<T> left;
  Stack<T> right;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    copy_in_batches(lane, left.first.rows, &left[k](0, j), 1, [&](Index i) { return chunk.left(k, i, j); });
    if (right.first.empty()) return;
    copy_in_batches(lane, right.first.rows, &right[k](0, j), 1, [&](Index i) { return conj(chunk.right(k, j, i)); });
  }
};

/// X, and Σ·X. The full check takes the identity's columns from `first` on.
template <Scalar T>
struct FillProbes : StoredResults<T> {
  Index first;
  Stack<T> x;
  Stack<T> weighted;
  EIGENSTREAM_PORTABLE void operator()(Index j, Index c, Index k) const {
    using R = Real<T>;
    const Index n = x.first.rows;
    const Range columns = this->chunk.verify == Verify::full ? Range{0, 1} + (first + c) : Range{0, n};
    const R weight = core::Probe<R>{columns.begin, columns.end, 1 / std::sqrt(static_cast<R>(n))}(j);
    x[k](j, c) = T{weight};
    weighted[k](j, c) = T{weight * this->value(k, j)};
  }
};

template <Scalar T>
EIGENSTREAM_PORTABLE double column_squares(Index lane, View<T> a, Index j, double scale = 1) {
  double squares = 0;
  EIGENSTREAM_SEVERAL_LOADS
  for (Index i = lane; i < a.rows; i += WarpLanes::count) squares += abs2(scalar_cast<Wide<T>>(a(i, j)) * scale);
  return WarpLanes::total(squares);
}

/// For each probe, the norm of its residual and the largest entry of Uᴴ·U·x − x and Vᴴ·V·x − x.
template <Scalar T>
struct MeasureProbes {
  Stack<T> x;
  Stack<T> residuals;
  Stack<T> left_back;
  Stack<T> right_back;
  Stack<double> found;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index c, Index k) const {
    Real<T> worst = 0;
    for (Index j = lane; j < x.first.rows; j += WarpLanes::count) {
      const T weight = x[k](j, c);
      worst = core::larger(worst,
                           core::larger(peak_of(left_back[k](j, c) - weight), peak_of(right_back[k](j, c) - weight)));
    }
    worst = WarpLanes::largest(worst);
    const double squares = column_squares(lane, residuals[k], c);
    if (lane > 0) return;
    found[k](c, 0) = std::sqrt(squares);
    found[k](c, 1) = worst;
  }
};

/// For values alone: each column's squares and its entry on the diagonal.
template <Scalar T>
struct MeasureColumns {
  Stack<T> a;
  Stack<double> found;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    const double squares = column_squares(lane, a[k], j);
    if (lane > 0) return;
    found[k](j, 0) = squares;
    found[k](j, 1) = real(a[k](j, j));
  }
};

/// Sets each item's two errors from what either of those has `found`, and fails it if they are too large.
template <Scalar T>
struct JudgeItems : StoredResults<T> {
  Stack<double> found;
  View<double> errors;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index /*task*/, Index k) const {
    using Limits = std::numeric_limits<Real<T>>;
    const core::Chunk<T>& job = this->chunk;
    double norm = 0;
    for (Index j = lane; j < job.cols; j += WarpLanes::count)
      norm = core::larger<double>(norm, core::peak(this->value(k, j)));
    norm = WarpLanes::largest(norm);
    const double error = job.vectors ? largest_in(lane, found[k], 0) : invariants_error(lane, k);
    const double orthogonality = job.vectors ? largest_in(lane, found[k], 1) : 0;
    if (lane > 0) return;
    // What rounding a value to a subnormal number may lose, after scaling.
    const double allowance = double{Limits::min()} * this->scales[k].first * Limits::epsilon() * this->scales[k].second;
    errors(0, k) = error <= allowance ? 0 : core::peak((error - allowance) / norm);
    errors(1, k) = orthogonality;
    if (job.status[k] == Status::good && core::larger(errors(0, k), orthogonality) > job.bound)
      job.status[k] = Status::inaccurate;
  }

  /// Values must give the item's Frobenius norm, and eigenvalues its trace.
  EIGENSTREAM_PORTABLE double invariants_error(Index lane, Index k) const {
    double squares = 0;
    double value_squares = 0;
    double trace = 0;
    for (Index j = lane; j < this->chunk.cols; j += WarpLanes::count) {
      const double value = this->value(k, j);
      squares += found[k](j, 0);
      value_squares += value * value;
      if (this->chunk.problem == Problem::eig) trace += found[k](j, 1) - value;
    }
    const double gap = std::sqrt(WarpLanes::total(squares)) - std::sqrt(WarpLanes::total(value_squares));
    const auto count = static_cast<double>(this->chunk.cols);
    return core::larger(core::peak(gap) / std::sqrt(count), core::peak(WarpLanes::total(trace)) / count);
  }
};

}  // namespace eigenstream::batch::staged
