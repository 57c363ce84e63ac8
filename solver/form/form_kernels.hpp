// Kernels that unpack genotypes, and that make the entries of a kernel matrix.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream::kernels {

template <std::floating_point R>
struct alignas(4 * sizeof(R)) FourSamples {
  R entries[4];
};

/// A byte of a marker at a time.
template <std::floating_point R>
struct UnpackGenotypes {
  View<const std::uint8_t> packed;
  View<const R> levels;
  View<FourSamples<R>> unpacked;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    const unsigned codes = packed(i, j);
    const R* level = &levels(0, j);
    unpacked(i, j) = {{level[codes & 3U], level[codes >> 2U & 3U], level[codes >> 4U & 3U], level[codes >> 6U]}};
  }
};

/// block(i, j) += ‖x(i, :) − y(j, :)‖²
template <Scalar T>
struct AddDistances {
  View<const T> x;
  View<const T> y;
  View<T> block;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    Real<T> sum = 0;
    for (Index k = 0; k < x.cols; ++k) sum += abs2(x(i, k) - y(j, k));
    block(i, j) += T{sum};
  }
};

/// From a block of inner products, or of squared distances where `squares` is null, as KernelTerms has it.
template <Scalar T>
struct FinishKernel {
  View<T> block;
  Index row;
  Index col;
  const double* squares;
  const double* means;
  double gamma;
  double scale;
  bool less_one;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index j, Index /*k*/) const {
    double distance = real(block(i, j));
    if (squares != nullptr) distance = row + i == col + j ? 0 : squares[row + i] + squares[col + j] - 2 * distance;
    const auto power = static_cast<Real<T>>(distance > 0 ? -gamma * distance : 0);
    const double entry = less_one ? std::expm1(power) : std::exp(power);
    block(i, j) = make_scalar<T>(scale * (entry - (means[row + i] + means[col + j])));
  }
};

}  // namespace eigenstream::kernels
