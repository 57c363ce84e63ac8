// The bytes for each entry and row are those of the arrays in klu.cpp and schedule.cpp, and of KLU's and AMD's own.
#include "batch/sparse/footprint.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream::sparse {
namespace {

/// This much is lost in the program's own size, so no budget refuses it.
constexpr Index negligible_bytes = 8 * mebibyte;

}  // namespace

Index Footprint::kept_bytes() const { return 48 * entries + 48 * order; }

Index Footprint::ordering_bytes() const { return 40 * entries + 100 * order; }

Index Footprint::solving_bytes(bool complex, Index sides) const {
  const Index number = complex ? 16 : 8;
  return 2 * number * entries + (number + 4) * factor_entries * 5 / 4 + (72 + number * (8 + 3 * sides)) * order;
}

Index Footprint::room(Index host_bytes) const {
  // A quarter is for the transfer buffers.
  return std::max(host_bytes - host_bytes / 4, negligible_bytes) - kept_bytes();
}

void Footprint::require(Index host_bytes, bool complex, Index sides) const {
  const Index working = std::max(ordering_bytes(), solving_bytes(complex, sides));
  if (working <= room(host_bytes)) return;
  const Index bytes = kept_bytes() + working;
  // Twice that leaves a reader its quarter too.
  throw usage_error(
      fmt::format("a sparse system of order {} with {} entries takes {} of host memory to factor{}", order, entries,
                  format_bytes(bytes), factor_entries == entries ? ", and more if its factors fill in" : ""),
      fmt::format("raise --host-memory to {} or more, or use cg if it is positive definite",
                  format_size_option(2 * bytes)));
}

}  // namespace eigenstream::sparse
