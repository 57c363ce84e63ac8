// A job's operands as the tiles of its tasks: how each chunk of a stack gets between its home and the kernels.
#pragma once

#include "batch/operand.hpp"
#include "ooc/tiles/tile_stream.hpp"

namespace eigenstream::batch {

enum class Route : std::uint8_t {
  in_place,  ///< the device works on the caller's memory, and there is no tile
  direct,    ///< copied as it lies
  staged,    ///< through the staging ring, where it is read, converted or reordered
};

/// One operand of a job. It is an input unless it is `written`.
struct Port {
  const char* name = "";
  StackShape shape;
  ScalarType type = ScalarType::float64;  ///< on the device
  bool written = false;
  Input input;
  Output output;
  Route route = Route::staged;
  Order order = Order::row_major;  ///< of the items in its tiles, which is row_major if they are staged

  ConstStackView given() const { return written ? ConstStackView(output.view) : input.view; }
  Index moved_bytes() const { return route == Route::in_place ? 0 : shape.item_entries() * size_of(type); }
};

/// What a job's kernels can work on: any strides, or items that are dense in row-major order and do not overlap.
enum class Takes : std::uint8_t { any_strides, dense_rows };

/// Sets the port's route and order. Throws a usage error for memory that does not have the port's shape, or a type or
/// layout that it cannot take.
void choose_route(Context& context, Port& port, Takes takes);

/// Whether the context's device can work on memory that is in this place.
bool can_reach(const Context& context, Place place);

/// The device memory that the tiles of so many items take.
Index tile_bytes(std::span<const Port> ports, Index items);

/// The first item of a stack whose lines in this order are contiguous, as the column-major matrix that its memory is.
AnyView lines_of(ConstStackView stack, Order order);

/// A stack of dense row-major items, as the matrix that has one in each column.
AnyView columns_of(ConstStackView stack);

/// It is told where each port's items are, and where the record is.
using ChunkKernel = std::function<void(Queue&, std::span<const StackView> operands, std::byte* record)>;

/// Queues the task for these items. `record` is a further tile, which leaves the device last.
void run_chunk(TileStream& stream, std::span<const Port> ports, Range items, const ChunkKernel& kernel, double share,
               Passage record = {});

}  // namespace eigenstream::batch
