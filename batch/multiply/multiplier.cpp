// A row-major product is formed as its transpose, frameᵀ·fixedᵀ, so that neither order needs a transposition per frame.
#include "batch/multiply/multiplier.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/tiles/transfer.hpp"

namespace eigenstream::batch {
namespace {

/// With four pieces, a frame's first upload and last download, which nothing hides, are a quarter of each copy.
constexpr Index pieces_per_frame = 4;
constexpr Index largest_piece_bytes = 16 * mebibyte;
/// A smaller copy or product would be mostly latency.
constexpr Index smallest_piece_bytes = 512 * kibibyte;
constexpr Index product_tile = 128;

/// The tiles of so many columns of frames and of their products.
Index piece_bytes(Index rows, Index cols, ScalarType type, Index columns) {
  return round_up(rows * columns * size_of(type), arena_alignment) +
         round_up(cols * columns * size_of(type), arena_alignment);
}

/// The columns that a piece can have in the `room` beside the fixed matrix.
Index piece_columns(Index rows, Index cols, ScalarType type, Index room) {
  if (piece_bytes(rows, cols, type, 1) > room) {
    throw usage_error("the device has no room left for a column of a frame and of its product",
                      "raise --device-memory");
  }
  Index columns = std::max(product_tile, largest_piece_bytes / ((rows + cols) * size_of(type)));
  while (columns > 1 && tiles_in_flight * piece_bytes(rows, cols, type, columns) > room) columns /= 2;
  return columns;
}

/// Throws a usage error unless the fixed matrix leaves some of `room` to the frames.
Index fixed_bytes(Index rows, Index cols, ScalarType type, Index room) {
  const Index bytes = round_up(rows * cols * size_of(type), arena_alignment);
  if (const Index least = bytes + piece_bytes(rows, cols, type, 1); least > room) {
    throw usage_error(fmt::format("the fixed matrix and a few columns take {} on the device, which has {}",
                                  format_bytes(least), format_bytes(room)),
                      "raise --device-memory");
  }
  return bytes;
}

ScalarType product_type(const MatrixInfo& fixed, const MultiplierOptions& options) {
  const ScalarType type = options.type.value_or(fixed.type);
  if (is_complex_type(fixed.type) && !is_complex_type(type)) {
    throw usage_error("a complex fixed matrix needs a complex working type");
  }
  return type;
}

}  // namespace

Multiplier::Multiplier(Context& context, const Source& source, const MultiplierOptions& options)
    : context_(context),
      rows_(source.info().rows),
      cols_(source.info().cols),
      type_(product_type(source.info(), options)),
      order_(options.order),
      memory_(context, fixed_bytes(rows_, cols_, type_, context.scheduler().cache_bytes())),
      fixed_(lines_of({memory_.memory().data(), type_, {1, rows_, cols_}}, order_)),
      check_(source, type_, options.verify) {
  read_to_device(context_, fixed_, [&](Index i, Index j, AnyView part) {
    if (order_ == Order::column_major) return source.read(i, j, part);
    std::vector<std::byte> bytes(part.rows * part.cols * size_of(type_));
    source.read(j, i, {bytes.data(), part.cols, part.rows, part.cols, type_});
    gather_part(ConstStackView{bytes.data(), type_, {part.cols, part.rows, 1}, {1, part.cols, 0}}, 0, 0, part);
  });
  context_.compute().synchronize();
}

void Multiplier::check_stack(const char* name, ConstStackView stack, StackShape shape) const {
  if (stack.shape != shape || stack.type != type_ || (stack.data == nullptr && shape.count * shape.cols > 0)) {
    throw usage_error(fmt::format("the {} must be {} items of {} x {} in {}", name, shape.count, shape.rows, shape.cols,
                                  name_of(type_)));
  }
  const auto [item, row, col] = stack.strides;
  const bool by_rows = order_ == Order::row_major;
  const AnyView lines = lines_of(stack, order_);
  if ((lines.rows > 1 && (by_rows ? col : row) != 1) || (lines.cols > 1 && (by_rows ? row : col) < lines.rows)) {
    throw usage_error(fmt::format("the {} must have contiguous {}", name, by_rows ? "rows" : "columns"));
  }
}

/// Some columns of every item. The driver stages pageable memory itself.
Port Multiplier::port(ConstStackView stack, Range wanted, bool written) const {
  const StackView part{const_cast<std::byte*>(stack.data) + wanted.begin * stack.strides.col * size_of(type_),
                       type_,
                       {stack.shape.count, stack.shape.rows, wanted.size()},
                       stack.strides};
  return {.shape = part.shape,
          .type = type_,
          .written = written,
          .input = part,
          .output = part,
          .route = can_reach(context_, stack.place) ? Route::in_place : Route::direct,
          .order = order_};
}

void Multiplier::enqueue(Queue& queue, StackView frames, StackView products) const {
  const bool by_rows = order_ == Order::row_major;
  const AnyView frame = lines_of(frames, order_);
  queue.multiply({.a = by_rows ? frame : fixed_,
                  .b = by_rows ? fixed_ : frame,
                  .c = lines_of(products, order_),
                  .stride_a = by_rows ? frames.strides.item : 0,
                  .stride_b = by_rows ? 0 : frames.strides.item,
                  .stride_c = products.strides.item,
                  .count = frames.shape.count});
}

/// Large frames are cut into columns, so that one frame's copies overlap its product; small ones go together.
void Multiplier::multiply(ConstStackView frames, StackView products) {
  const auto [count, inner, n] = frames.shape;
  check_stack("frames", frames, {count, cols_, n});
  check_stack("products", products, {count, rows_, n});
  if (count <= 0 || n <= 0) return;
  Index width = n;
  Index together = std::min<Index>(count, 1 << 15);
  if (!can_reach(context_, frames.place) || !can_reach(context_, products.place)) {
    const Index columns = piece_columns(rows_, cols_, type_, context_.scheduler().cache_bytes());
    const Index worthwhile = smallest_piece_bytes / ((rows_ + cols_) * size_of(type_));
    const Index even = round_up(ceil_div(n * count, pieces_per_frame), product_tile);
    const Index piece = std::min(columns, std::max(worthwhile, even));
    width = std::min(n, piece);
    together = std::clamp<Index>(piece / n, 1, together);
  }
  const ChunkKernel kernel = [this](Queue& queue, std::span<const StackView> operands, std::byte* /*record*/) {
    enqueue(queue, operands.front(), operands.back());
  };
  TileStream stream(context_);
  for (const Range items : split({0, count}, together)) {
    for (const Range wanted : split({0, n}, width)) {
      run_chunk(stream, std::array{port(frames, wanted, false), port(products, wanted, true)}, items, kernel, 0);
    }
  }
  stream.finish();
  const bool on_host = frames.place == Place::host && products.place == Place::host;
  if (on_host || context_.resources().kind == DeviceKind::cpu) check_.check(frames, products);
}

Index multiplier_bytes(Index rows, Index cols, ScalarType type, Index room) {
  const Index fixed = fixed_bytes(rows, cols, type, room);
  const Index columns = piece_columns(rows, cols, type, room - fixed);
  return std::min(room, fixed + tiles_in_flight * piece_bytes(rows, cols, type, columns));
}

}  // namespace eigenstream::batch
