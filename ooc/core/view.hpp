// Index ranges, and non-owning windows on column-major matrices in host or device memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <vector>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

EIGENSTREAM_PORTABLE constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
EIGENSTREAM_PORTABLE constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }
EIGENSTREAM_PORTABLE constexpr Index round_down(Index a, Index multiple) { return a / multiple * multiple; }

/// The indices begin, ..., end − 1.
struct Range {
  Index begin = 0;
  Index end = 0;

  EIGENSTREAM_PORTABLE constexpr Index size() const { return end - begin; }
  EIGENSTREAM_PORTABLE constexpr bool empty() const { return end <= begin; }
  EIGENSTREAM_PORTABLE constexpr bool contains(Index i) const { return begin <= i && i < end; }
  EIGENSTREAM_PORTABLE constexpr Range operator+(Index shift) const { return {begin + shift, end + shift}; }
  EIGENSTREAM_PORTABLE constexpr Range operator-(Index shift) const { return {begin - shift, end - shift}; }
  bool operator==(const Range&) const = default;
};

constexpr Range intersect(Range a, Range b) {
  const Index begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

/// Consecutive pieces of `width` indices; the last may be shorter.
inline std::vector<Range> split(Range range, Index width) {
  std::vector<Range> pieces;
  for (Index i = range.begin; i < range.end; i += width) pieces.push_back({i, std::min(i + width, range.end)});
  return pieces;
}

/// Entry (i, j) is data[i + j·ld].
template <class T>
struct View {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index ld = 1;

  EIGENSTREAM_PORTABLE T& operator()(Index i, Index j) const { return data[i + j * ld]; }
  EIGENSTREAM_PORTABLE View operator()(Range r, Range c) const {
    return {data + r.begin + c.begin * ld, r.size(), c.size(), ld};
  }
  EIGENSTREAM_PORTABLE View row_range(Range r) const { return (*this)(r, {0, cols}); }
  EIGENSTREAM_PORTABLE View col_range(Range c) const { return (*this)({0, rows}, c); }
  EIGENSTREAM_PORTABLE View corner(Index r, Index c) const { return {data, r, c, ld}; }
  EIGENSTREAM_PORTABLE bool empty() const { return rows <= 0 || cols <= 0; }

  template <class U>
    requires std::same_as<U, const T> && (!std::is_const_v<T>)
  EIGENSTREAM_PORTABLE operator View<U>() const {
    return {data, rows, cols, ld};
  }
};

/// A read-only parameter that takes no part in deducing T, so that a View<T> converts to it.
template <class T>
using ConstView = std::type_identity_t<View<const T>>;

/// A view whose scalar type is known at run time. Byte is std::byte or const std::byte.
template <class Byte>
struct ErasedView {
  Byte* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index ld = 1;
  ScalarType type = ScalarType::float64;

  ErasedView() = default;
  ErasedView(Byte* first, Index r, Index c, Index stride, ScalarType scalar)
      : data(first), rows(r), cols(c), ld(stride), type(scalar) {}
  template <class T>
    requires(std::is_const_v<Byte> || !std::is_const_v<T>)
  ErasedView(View<T> view)
      : ErasedView(reinterpret_cast<Byte*>(view.data), view.rows, view.cols, view.ld,
                   scalar_type<std::remove_const_t<T>>) {}
  template <class Other>
    requires(std::is_const_v<Byte> && !std::is_const_v<Other>)
  ErasedView(ErasedView<Other> view) : ErasedView(view.data, view.rows, view.cols, view.ld, view.type) {}

  ErasedView operator()(Range r, Range c) const {
    return {data + (r.begin + c.begin * ld) * size_of(type), r.size(), c.size(), ld, type};
  }
  ErasedView row_range(Range r) const { return (*this)(r, {0, cols}); }
  ErasedView col_range(Range c) const { return (*this)({0, rows}, c); }
  ErasedView corner(Index r, Index c) const { return {data, r, c, ld, type}; }
  bool empty() const { return rows <= 0 || cols <= 0; }

  /// T must be the type that `type` names.
  template <Scalar T>
  auto as() const {
    using Entry = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    return View<Entry>{reinterpret_cast<Entry*>(data), rows, cols, ld};
  }
};

using AnyView = ErasedView<std::byte>;
using AnyConstView = ErasedView<const std::byte>;

/// A zero-initialized matrix in ordinary host memory, for data too small to count against a budget.
template <class T>
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols) : rows_(rows), cols_(cols), entries_(static_cast<std::size_t>(rows * cols)) {}

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  T* data() { return entries_.data(); }
  const T* data() const { return entries_.data(); }
  T& operator()(Index i, Index j) { return entries_[i + j * rows_]; }
  const T& operator()(Index i, Index j) const { return entries_[i + j * rows_]; }
  View<T> view() { return {data(), rows_, cols_, std::max<Index>(rows_, 1)}; }
  View<const T> view() const { return {data(), rows_, cols_, std::max<Index>(rows_, 1)}; }

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  std::vector<T> entries_;
};

}  // namespace eigenstream
