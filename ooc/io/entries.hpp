// What every command asks of an input's entries: that they are finite.
#pragma once

#include "ooc/io/source.hpp"

namespace eigenstream {

/// The larger of the two parts: within √2 of the magnitude, and cheap.
template <Scalar T>
EIGENSTREAM_PORTABLE double entry_size(T x) {
  return std::max(std::fabs(static_cast<double>(real(x))), std::fabs(static_cast<double>(imag(x))));
}

template <Scalar T>
bool is_finite(T x) {
  return std::isfinite(real(x)) && std::isfinite(imag(x));
}

[[noreturn]] void refuse_entry(const MatrixInfo& info, Complex128 entry, Index row, Index col);

}  // namespace eigenstream
