#include "ooc/io/entries.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"

namespace eigenstream {

void refuse_entry(const MatrixInfo& info, Complex128 entry, Index row, Index col) {
  const bool nan = std::isnan(entry.re) || std::isnan(entry.im);
  throw usage_error(
      fmt::format("{} has {} at row {}, column {} (counting from 0)", info.name, nan ? "NaN" : "Inf", row, col),
      "replace it with a finite value");
}

}  // namespace eigenstream
