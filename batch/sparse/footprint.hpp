// The host memory that sparse systems of one pattern take. KLU needs a whole system and its factors at once, so none of
// it can be streamed, and a budget that is too small is refused.
#pragma once

#include "ooc/core/scalar.hpp"

namespace eigenstream::sparse {

struct Footprint {
  Index order = 0;
  Index entries = 0;               ///< with their mirror images
  Index factor_entries = entries;  ///< until the pattern is ordered, as if nothing filled in

  /// Of the pattern in the caller's, KLU's and the schedule's forms, without the schedule's programs.
  Index kept_bytes() const;
  /// While the pattern is ordered, or a schedule is begun.
  Index ordering_bytes() const;
  /// While KLU factors and solves one system.
  Index solving_bytes(bool complex, Index sides) const;

  /// What a host budget has left for these beside the kept bytes.
  Index room(Index host_bytes) const;

  /// Throws a usage error that names the budget needed, unless there is room to order the pattern and solve a system.
  void require(Index host_bytes, bool complex, Index sides) const;
};

}  // namespace eigenstream::sparse
