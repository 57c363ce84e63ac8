// A whole sparse Hermitian matrix in host memory and in double precision, to be factored and to judge a result by.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// Calls `function.template operator()<T>()` for the double-precision T of the type's field.
template <class Function>
void dispatch_wide(ScalarType type, Function&& function) {
  if (is_complex_type(type)) return function.template operator()<Complex128>();
  function.template operator()<double>();
}

/// Compressed rows with both triangles. A row's columns ascend, and none is there twice.
struct HostMatrix {
  /// `type` is a double-precision one.
  static HostMatrix read(const Source& source, ScalarType type);
  static HostMatrix identity(Index n, ScalarType type);
  static Index bytes_for(Index n, Index entries, ScalarType type);

  Index order() const { return std::ssize(starts) - 1; }

  /// y ← factor·A·x, in host memory.
  void multiply(double factor, AnyConstView x, AnyView y) const;

  std::vector<Index> starts;
  std::vector<std::int32_t> cols;
  AnyMatrix values;
};

/// Of each column z of a block.
struct QuadraticForm {
  long double value = 0;  ///< zᴴ·A·z, which is summed in extended precision, since that of a low mode nearly cancels
  double size = 0;        ///< |z|ᴴ·|A|·|z|
};

/// Sets y ← A·z too, which is as exact as its rounding allows.
std::vector<QuadraticForm> quadratic_forms(const HostMatrix& a, AnyConstView z, AnyView y);

/// The greatest length of a row of D·(A + shift·B)·D, which is an estimate from below of its norm.
double longest_row(const HostMatrix& a, double shift, const HostMatrix& b, std::span<const double> scaling);

/// Calls `visit(col, of_a, of_b)` in the order of the columns that either has in row i.
template <Scalar T, class Visit>
void merge_rows(const HostMatrix& a, const HostMatrix& b, Index i, const Visit& visit) {
  const T* of_a = a.values.view().as<T>().data;
  const T* of_b = b.values.view().as<T>().data;
  for (Index p = a.starts[i], q = b.starts[i]; p < a.starts[i + 1] || q < b.starts[i + 1];) {
    const Index in_a = p < a.starts[i + 1] ? a.cols[p] : a.order();
    const Index in_b = q < b.starts[i + 1] ? b.cols[q] : b.order();
    const T first = in_a <= in_b ? of_a[p++] : T{0};
    const T second = in_b <= in_a ? of_b[q++] : T{0};
    visit(std::min(in_a, in_b), first, second);
  }
}

}  // namespace eigenstream
