#include "batch/port.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"

namespace eigenstream::batch {
namespace {

bool has_dense_rows(ConstStackView stack) {
  return stack.items({0, 1}).is_dense(Order::row_major) &&
         (stack.shape.count <= 1 || stack.strides.item >= stack.shape.item_entries());
}

/// Where the kernels find these items, if their tile is at `tile`.
StackView on_device(const Port& port, Range items, std::byte* tile) {
  const StackShape shape{items.size(), port.shape.rows, port.shape.cols};
  if (port.route != Route::in_place) return {tile, port.type, shape, dense_strides(shape, port.order)};
  const ConstStackView given = port.given().items(items);
  return {const_cast<std::byte*>(given.data), port.type, shape, given.strides};
}

void copy_directly(Context& context, Queue& queue, const Port& port, ConstStackView home, ConstStackView tile) {
  const auto copy = [&](AnyView at_home, AnyView in_tile) {
    port.written ? context.download(queue, in_tile, at_home) : context.upload(queue, at_home, in_tile);
  };
  if (home.is_dense(port.order)) {
    home.strides = tile.strides;
    return copy(columns_of(home), columns_of(tile));
  }
  for (Index k = 0; k < home.shape.count; ++k) {
    copy(lines_of(home.items({k, k + 1}), port.order), lines_of(tile.items({k, k + 1}), port.order));
  }
}

void carry_items(TileStream& stream, Queue& queue, const Port& port, Range items, std::byte* memory) {
  const StackView tile = on_device(port, items, memory);
  if (port.route == Route::direct) return copy_directly(stream.context(), queue, port, port.given().items(items), tile);
  if (port.written) {
    stream.download(queue, columns_of(tile), [output = port.output, items](Index entry, Index k, AnyConstView block) {
      scatter(block, entry, items.begin + k, output);
    });
  } else {
    stream.upload(queue, columns_of(tile),
                  [&](Index entry, Index k, AnyView block) { gather(port.input, entry, items.begin + k, block); });
  }
}

}  // namespace

bool can_reach(const Context& context, Place place) {
  // The checking mode stands in for a GPU, so it keeps host memory apart.
  return place == Place::device || (context.resources().kind == DeviceKind::cpu && !context.resources().checking_seed);
}

void choose_route(Context& context, Port& port, Takes takes) {
  port.route = Route::staged;
  if (port.input.file != nullptr || port.output.file != nullptr) return;
  const ConstStackView given = port.given();
  if (given.shape != port.shape || (given.data == nullptr && port.shape.count > 0)) {
    throw usage_error(fmt::format("{} must be a stack of {} items of {} x {}", port.name, port.shape.count,
                                  port.shape.rows, port.shape.cols));
  }
  const bool on_gpu = context.resources().kind == DeviceKind::cuda && given.place == Place::device;
  if (given.type != port.type) {
    if (!port.written && !on_gpu) return;
    throw usage_error(fmt::format("{} is {}, and must be {}", port.name, name_of(given.type), name_of(port.type)),
                      "convert it");
  }
  if (port.shape.count == 0) return;
  if (takes == Takes::dense_rows && !has_dense_rows(given)) {
    if (!on_gpu) return;
    throw usage_error(fmt::format("{} is in device memory and has gaps, or is not in row-major order", port.name),
                      "make it contiguous in C order");
  }
  const Order order = given.is_dense(Order::row_major) ? Order::row_major : Order::column_major;
  const Index bytes = port.shape.count * port.moved_bytes();
  Device& device = context.device();
  if (can_reach(context, given.place)) {
    port.route = Route::in_place;
  } else if (given.is_dense(order) && device.is_pinned(given.data) && device.is_pinned(given.data + bytes - 1)) {
    port.route = Route::direct;
    port.order = order;
  }
}

Index tile_bytes(std::span<const Port> ports, Index items) {
  Index bytes = 0;
  for (const Port& port : ports) bytes += round_up(items * port.moved_bytes(), arena_alignment);
  return bytes;
}

AnyView lines_of(ConstStackView stack, Order order) {
  const bool by_rows = order == Order::row_major;
  const Index length = by_rows ? stack.shape.cols : stack.shape.rows;
  return {const_cast<std::byte*>(stack.data), length, by_rows ? stack.shape.rows : stack.shape.cols,
          std::max(by_rows ? stack.strides.row : stack.strides.col, length), stack.type};
}

AnyView columns_of(ConstStackView stack) {
  const Index entries = stack.shape.item_entries();
  return {const_cast<std::byte*>(stack.data), entries, stack.shape.count, std::max(stack.strides.item, entries),
          stack.type};
}

void run_chunk(TileStream& stream, std::span<const Port> ports, Range items, const ChunkKernel& kernel, double share,
               Passage record) {
  std::vector<Passage> passages(ports.size());
  for (std::size_t k = 0; k < ports.size(); ++k) {
    if (ports[k].route == Route::in_place) continue;
    passages[k] = {items.size() * ports[k].moved_bytes(), ports[k].written ? Access::overwrite : Access::read,
                   [&, k](Queue& queue, std::byte* tile) { carry_items(stream, queue, ports[k], items, tile); }};
  }
  passages.push_back(std::move(record));
  const auto enqueue = [&](Queue& queue, std::span<std::byte* const> tiles) {
    std::vector<StackView> operands(ports.size());
    for (std::size_t k = 0; k < ports.size(); ++k) operands[k] = on_device(ports[k], items, tiles[k]);
    kernel(queue, operands, tiles.back());
  };
  stream.run(std::move(passages), enqueue, share);
}

}  // namespace eigenstream::batch
