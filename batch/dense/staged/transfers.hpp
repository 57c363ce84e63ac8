// Kernels between a caller's stacks and dense ones in the workspace. They do what the teams' kernels do at their start
// and end, but with a warp for each column, so that a few large items still fill the device.
#pragma once

#include "batch/dense/core/check.hpp"
#include "ooc/core/stack.hpp"
#include "ooc/device/lanes.hpp"

namespace eigenstream::batch::staged {

/// The largest part's magnitude, and infinity for NaN.
template <Scalar T>
EIGENSTREAM_PORTABLE Real<T> peak_of(T x) {
  return core::larger(core::peak(real(x)), core::peak(imag(x)));
}

/// to[i·stride] ← entry(i) for this lane's rows. A load would otherwise wait for the store before it.
template <Scalar T, class Entry>
EIGENSTREAM_PORTABLE void copy_in_batches(Index lane, Index rows, T* to, Index stride, const Entry& entry) {
  core::in_batches(core::Steps<Index>{lane, rows, WarpLanes::count}, entry, [&](Index i, T x) { to[i * stride] = x; });
}

/// The two powers of two that bring an item's largest entry to [1, 2). One could not lift subnormal numbers so far.
template <std::floating_point R>
struct ItemScale {
  R first;
  R second;
};

/// An input as it was given.
template <Scalar T>
struct GivenItems {
  core::Strided<const T> entries;
  bool hermitian;
  Part triangle;

  EIGENSTREAM_PORTABLE bool has_both_triangles() const { return hermitian && triangle == Part::whole; }

  /// Of the Hermitian matrix that the chosen triangle stands for; the entry as it is if none is chosen.
  EIGENSTREAM_PORTABLE T operator()(Index k, Index i, Index j) const {
    if (triangle == Part::whole) return entries(k, i, j);
    const bool mirror = (triangle == Part::lower) == (i < j);
    const T x = entries(k, mirror ? j : i, mirror ? i : j);
    return i == j ? T{real(x)} : mirror ? conj(x) : x;
  }

  /// Times two powers of two, and as the mean of both triangles if both are given.
  EIGENSTREAM_PORTABLE T scaled(Index k, Index i, Index j, Real<T> first, Real<T> second) const {
    const T x = core::rescale((*this)(k, i, j), first, second);
    return has_both_triangles() ? (x + core::rescale(conj(entries(k, j, i)), first, second)) * Real<T>{0.5} : x;
  }
};

/// Each column's largest entry, and its largest difference from its mirror image.
template <Scalar T>
struct SurveyColumns {
  GivenItems<T> given;
  Index rows;
  Stack<double> found;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    Real<T> largest = 0;
    Real<T> asymmetry = 0;
    EIGENSTREAM_SEVERAL_LOADS
    for (Index i = lane; i < rows; i += WarpLanes::count) {
      const T x = given(k, i, j);
      largest = core::larger(largest, peak_of(x));
      if (given.has_both_triangles() && i >= j) asymmetry = core::larger(asymmetry, peak_of(x - conj(given(k, j, i))));
    }
    largest = WarpLanes::largest(largest);
    asymmetry = WarpLanes::largest(asymmetry);
    if (lane > 0) return;
    found[k](j, 0) = largest;
    found[k](j, 1) = asymmetry;
  }
};

/// The largest of a column of numbers, for every lane.
EIGENSTREAM_PORTABLE inline double largest_in(Index lane, View<const double> numbers, Index column) {
  double largest = 0;
  for (Index i = lane; i < numbers.rows; i += WarpLanes::count)
    largest = core::larger(largest, core::peak(numbers(i, column)));
  return WarpLanes::largest(largest);
}

/// Each item's status and scale, from its survey.
template <std::floating_point R>
struct ScreenItems {
  Stack<double> found;
  double asymmetry;
  Status* status;
  ItemScale<R>* scales;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index /*task*/, Index k) const {
    const auto largest = static_cast<R>(largest_in(lane, found[k], 0));
    const double difference = largest_in(lane, found[k], 1);
    if (lane > 0) return;
    const R first = core::unit_scale(largest);
    const R second = core::unit_scale(core::larger(largest * first, std::numeric_limits<R>::epsilon()));
    scales[k] = {first, second};
    status[k] = difference * first * second > 2 * asymmetry ? Status::not_hermitian : Status::good;
    if (core::is_infinite(largest)) status[k] = Status::not_finite;
  }
};

/// An item that has failed becomes zero.
template <Scalar T>
struct LoadItems {
  GivenItems<T> given;
  const Status* status;
  const ItemScale<Real<T>>* scales;
  Stack<T> to;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    const ItemScale<Real<T>> scale = scales[k];
    const bool good = status[k] == Status::good;
    copy_in_batches(lane, to.first.rows, &to[k](0, j), 1,
                    [&](Index i) { return good ? given.scaled(k, i, j, scale.first, scale.second) : T{0}; });
  }
};

template <Scalar T>
struct WriteValues {
  using R = Real<T>;
  Stack<double> values;
  const ItemScale<R>* scales;
  core::Strided<R> to;
  Status* status;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index /*task*/, Index k) const {
    const auto unscaled = [&](double value) {
      return core::rescale(static_cast<R>(value), core::unit_scale(scales[k].second),
                           core::unit_scale(scales[k].first));
    };
    for (Index j = lane; j < values.first.rows; j += WarpLanes::count) to(k, j, 0) = unscaled(values[k](j, 0));
    const double largest = largest_in(lane, values[k], 0);
    if (lane > 0 || status[k] != Status::good) return;
    if (core::is_infinite(core::peak(unscaled(largest)))) status[k] = Status::overflow;
    if (core::is_infinite(largest)) status[k] = Status::unconverged;
  }
};

/// Turns each column so that the largest entry of the caller's left vector is real and positive. Without `right`
/// there is one matrix of vectors.
template <Scalar T>
struct WriteVectors {
  core::Chunk<T> chunk;
  Stack<T> left;
  Stack<T> right;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    const View<T> leading = (chunk.transposed ? right : left)[k];
    Real<T> size = 0;
    Index top = 0;
    EIGENSTREAM_SEVERAL_LOADS
    for (Index i = lane; i < leading.rows; i += WarpLanes::count) {
      const Real<T> own = is_complex<T> ? magnitude(leading(i, j)) : peak_of(leading(i, j));
      top = own > size ? i : top;
      size = core::larger(own, size);
    }
    const Real<T> largest = WarpLanes::largest(size);
    top = -WarpLanes::largest(size == largest ? -top : -leading.rows);
    top = std::min(top, leading.rows - 1);
    const T phase = conj(leading(top, j)) / magnitude(leading(top, j));
    const auto turned = [&](View<T> vectors, Index i) {
      const T x = vectors(i, j) * phase;
      return vectors.data == leading.data && i == top ? T{real(x)} : x;
    };
    copy_in_batches(lane, left.first.rows, &chunk.left(k, 0, j), chunk.left.row,
                    [&](Index i) { return turned(left[k], i); });
    if (right.first.empty()) return;
    copy_in_batches(lane, right.first.rows, &chunk.right(k, j, 0), chunk.right.col,
                    [&](Index i) { return conj(turned(right[k], i)); });
  }
};

/// Fills the results of every failed item with NaN. A task is a column of the left vectors.
template <Scalar T>
struct SpoilFailures {
  core::Chunk<T> chunk;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index j, Index k) const {
    if (chunk.status[k] == Status::good) return;
    const auto own = [&](Index end) { return core::Steps<Index>{lane, end, WarpLanes::count}; };
    const auto column = core::below(j + 1, j);
    if (chunk.vectors) core::fill_with_nan(chunk.left, k, own(chunk.rows), column);
    if (j >= chunk.cols) return;
    core::fill_with_nan(chunk.values.transposed(), k, own(1), column);
    if (chunk.vectors && chunk.problem == Problem::svd) core::fill_with_nan(chunk.right, k, own(chunk.cols), column);
  }
};

/// One warp adds the items to the tally, or `starts` it. `errors` has a residual and a loss of orthogonality in each
/// column, or is empty.
struct TallyItems {
  const Status* status;
  Index count;
  View<const double> errors;
  bool starts;
  core::Tally* tally;
  EIGENSTREAM_PORTABLE void operator()(Index lane, Index /*task*/, Index /*k*/) const {
    core::Tally own;
    for (Index k = lane; k < count; k += WarpLanes::count) {
      if (status[k] != Status::good) {
        own.exceptional = 1;
      } else if (!errors.empty()) {
        own.add({static_cast<float>(errors(0, k)), static_cast<float>(errors(1, k))});
      }
    }
    core::Tally all{WarpLanes::largest(own.residual), WarpLanes::largest(own.orthogonality),
                    WarpLanes::largest(own.exceptional)};
    if (lane > 0) return;
    if (!starts) all.add(*tally);
    *tally = all;
  }
};

}  // namespace eigenstream::batch::staged
