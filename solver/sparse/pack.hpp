// Builds a strip on the device. The host only sends compressed rows, piece by piece, and a kernel puts each entry in
// its place in the format.
#pragma once

#include "ooc/tiles/context.hpp"
#include "solver/sparse/host_rows.hpp"

namespace eigenstream::sparse {

/// A strip's rows in host memory, wherever they are kept.
struct RowSupply {
  std::span<const std::int32_t> lengths;
  std::function<Index(Index row)> start;  ///< the entries before a row, or before the end
  /// Gives the columns and values of some entries. Several threads call it at once.
  std::function<void(Range entries, std::int32_t* cols, AnyView values)> give;
};

/// Both arguments outlive the result.
RowSupply supply_of(const HostRows& rows, std::span<const std::int32_t> lengths);

/// Of the scaled matrix, straight from a source with compressed rows. `rows` counts from the start of the share.
RowSupply supply_of(const Survey& survey, Range rows);

/// `mailbox` is device memory that is no larger than a staging slot. `first_row` is the place of the strip's first row
/// in its part of the vectors.
void pack_strip(Context& context, const RowSupply& rows, Index first_row, const Strip& strip, ScalarType type,
                std::span<std::byte> mailbox);

/// Copies a strip in double precision to one of the single-precision `type`, on the device.
void round_strip(Queue& queue, const StripShape& shape, const Strip& from, const Strip& to, ScalarType type);

}  // namespace eigenstream::sparse
