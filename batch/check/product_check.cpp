#include "batch/check/product_check.hpp"

#include <fmt/core.h>

#include "ooc/algebra/accuracy.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream::batch {
namespace {

/// Pseudo-random, by the top bit of a multiplicative hash.
template <Scalar T>
LongScalar signed_by_row(T x, Index row) {
  return lengthened(static_cast<std::uint64_t>(row) * 0x9E3779B97F4A7C15U >> 63 == 0 ? x : -x);
}

}  // namespace

ProductCheck::ProductCheck(const Source& fixed, ScalarType type, Verify verify)
    : verify_(verify),
      rows_(fixed.info().rows),
      weighted_(fixed.info().cols, LongScalar{0}),
      bound_(accuracy_bound(std::max(rows_, fixed.info().cols), type)) {
  dispatch(type, [&]<Scalar T>() { absorb<T>(fixed); });
  if (!std::isfinite(norm_)) {
    throw usage_error(
        fmt::format("{} holds NaN, infinity or numbers too large for {}", fixed.info().name, name_of(type)),
        "every product would be spoiled: mend the matrix");
  }
}

template <Scalar T>
void ProductCheck::absorb(const Source& fixed) {
  constexpr Index side = 256;
  Matrix<T> buffer(side, side);
  for (const Range cols : split({0, fixed.info().cols}, side)) {
    for (const Range rows : split({0, rows_}, side)) {
      fixed.read(rows.begin, cols.begin, buffer.view().corner(rows.size(), cols.size()));
      for (Index j = 0; j < cols.size(); ++j) {
        for (Index i = 0; i < rows.size(); ++i) {
          weighted_[cols.begin + j] += signed_by_row(buffer(i, j), rows.begin + i);
          norm_ += squared_size(lengthened(buffer(i, j)));
        }
      }
    }
  }
  norm_ = std::sqrt(norm_);
}

template <Scalar T>
double ProductCheck::column_error(const T* frame, Index frame_step, const T* product, Index product_step) const {
  LongScalar difference{0};
  long double squares = 0;
  for (Index j = 0; j < std::ssize(weighted_); ++j) {
    difference += weighted_[j] * lengthened(frame[j * frame_step]);
    squares += squared_size(lengthened(frame[j * frame_step]));
  }
  if (!std::isfinite(squares)) return 0;
  for (Index i = 0; i < rows_; ++i) difference -= signed_by_row(product[i * product_step], i);
  const long double underflow =
      static_cast<long double>(std::numeric_limits<Real<T>>::denorm_min()) * rows_ * std::ssize(weighted_);
  const long double error = std::sqrt(squared_size(difference));
  return error <= underflow ? 0 : static_cast<double>(error / (norm_ * std::sqrt(squares)));
}

void ProductCheck::check(ConstStackView frames, ConstStackView products) {
  if (verify_ == Verify::none) return;
  const Index n = frames.shape.cols;
  dispatch(frames.type, [&]<Scalar T>() {
    for (Index k = 0; k < frames.shape.count; ++k, ++frames_seen_) {
      // A large prime step takes the probe through all columns and pieces, frame after frame.
      const Index sampled = frames_seen_ % n * 2147483647 % n;
      const Range columns = verify_ == Verify::full ? Range{0, n} : Range{sampled, sampled + 1};
      for (Index j = columns.begin; j < columns.end; ++j) {
        const auto column = [&](ConstStackView stack) {
          return reinterpret_cast<const T*>(stack.data) + k * stack.strides.item + j * stack.strides.col;
        };
        const double error = column_error(column(frames), frames.strides.row, column(products), products.strides.row);
        if (!(error <= bound_)) {
          throw Error(ExitCode::check,
                      fmt::format("column {} of a product failed its check, with an error of {:.2g}", j, error),
                      "unless the product overflows, suspect the device or a library");
        }
        worst_ = std::max(worst_.value_or(0), error);
      }
    }
  });
}

}  // namespace eigenstream::batch
