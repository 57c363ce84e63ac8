// Freivalds' check of products by a fixed matrix A: for a row w of signs, w·(A·f) must be (w·A)·f. It runs on the host,
// at the cost of reading a column of the frame and of the product.
#pragma once

#include <optional>
#include <vector>

#include "batch/operand.hpp"
#include "batch/options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream::batch {

/// Their range holds the square of any double.
using LongScalar = Complex<long double>;

template <Scalar T>
LongScalar lengthened(T x) {
  return {real(x), imag(x)};
}

inline long double squared_size(LongScalar x) { return x.re * x.re + x.im * x.im; }

class ProductCheck {
 public:
  /// Reads the whole matrix, and throws a usage error if it does not fit the working type.
  ProductCheck(const Source& fixed, ScalarType type, Verify verify);

  /// Throws an error with the code `check`. A column of a frame that is not finite has no right product, and passes.
  void check(ConstStackView frames, ConstStackView products);

  /// Relative to the Frobenius norm of A times that of the frame's column.
  std::optional<double> worst() const { return worst_; }

 private:
  template <Scalar T>
  void absorb(const Source& fixed);
  template <Scalar T>
  double column_error(const T* frame, Index frame_step, const T* product, Index product_step) const;

  Verify verify_;
  Index rows_;
  std::vector<LongScalar> weighted_;  ///< w·A
  long double norm_ = 0;
  double bound_;
  Index frames_seen_ = 0;
  std::optional<double> worst_;
};

}  // namespace eigenstream::batch
