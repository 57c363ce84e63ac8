// Taking a chunk's items in several rounds where the workspace does not hold them all.
#pragma once

#include "ooc/core/error.hpp"
#include "ooc/core/view.hpp"

namespace eigenstream::batch::staged {

/// As few and as even as `room` allows, where so many items take `bytes(count)`.
template <class Bytes>
std::vector<Range> split_into_rounds(Index count, Index room, const Bytes& bytes) {
  Index most = 0;
  for (Index too_many = count + 1; most + 1 < too_many;) {
    const Index some = (most + too_many) / 2;
    (bytes(some) <= room ? most : too_many) = some;
  }
  if (most == 0) throw usage_error("the device budget has no room for an item's matrices", "raise --device-memory");
  return split({0, count}, ceil_div(count, ceil_div(count, most)));
}

}  // namespace eigenstream::batch::staged
