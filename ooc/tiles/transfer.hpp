// Moves matrices of any size between a device and a source or a sink, through the staging ring.
#pragma once

#include "ooc/io/source.hpp"
#include "ooc/tiles/context.hpp"

namespace eigenstream {

using ReadBlock = std::function<void(Index row, Index col, AnyView block)>;

/// That of a block's transpose.
constexpr Grain transposed(Grain grain) {
  return grain == Grain::none ? grain : grain == Grain::rows ? Grain::columns : Grain::rows;
}

/// Calls `work` from the context's threads for parts of a host block that suit the cache, and are long in the
/// direction of `grain`.
void for_each_part(AnyView block, const ReadBlock& work, Grain grain = Grain::none);

/// Has this thread `read` host blocks as large as a staging slot that tile `on_device`, and uploads them in the
/// order of `queue`.
void read_pieces_to_device(Context& context, Queue& queue, AnyView on_device, const ReadBlock& read);

/// The same in the compute queue's order, with each piece read in parts by the context's threads.
void read_to_device(Context& context, AnyView on_device, const ReadBlock& read, Grain grain = Grain::none);

/// The source's block from (row, col) on, in the compute queue's order.
void read_to_device(Context& context, const Source& source, Index row, Index col, AnyView on_device);

/// Writes the matrix from (row, col) on, once the compute queue has made it. After the returned event the matrix
/// may be overwritten; the sink has all of it only when the device is next synchronized.
[[nodiscard]] Event write_from_device(Context& context, AnyConstView on_device, Sink& sink, Index row, Index col);

}  // namespace eigenstream
