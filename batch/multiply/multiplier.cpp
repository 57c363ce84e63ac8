// A row-major product is formed as its transpose, frameᵀ·fixedᵀ, so that neither order needs a transposition per frame.
#include "batch/multiply/multiplier.hpp"

#include <fmt/core.h>

#include "batch/check/product_check.hpp"
#include "batch/port.hpp"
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

struct Multiplier::State {
  State(Context& engine, const Source& source, const MultiplierOptions& options)
      : context(engine),
        rows(source.info().rows),
        cols(source.info().cols),
        type(product_type(source.info(), options)),
        order(options.order),
        memory(engine, fixed_bytes(rows, cols, type, engine.scheduler().cache_bytes())),
        fixed(lines_of({memory.memory().data(), type, {1, rows, cols}}, order)),
        check(source, type, options.verify) {
    read_to_device(context, fixed, [&](Index i, Index j, AnyView part) {
      if (order == Order::column_major) return source.read(i, j, part);
      std::vector<std::byte> bytes(part.rows * part.cols * size_of(type));
      source.read(j, i, {bytes.data(), part.cols, part.rows, part.cols, type});
      gather_part(ConstStackView{bytes.data(), type, {part.cols, part.rows, 1}, {1, part.cols, 0}}, 0, 0, part);
    });
    context.compute().synchronize();
  }

  void check_stack(const char* name, ConstStackView stack, StackShape shape) const {
    if (stack.shape != shape || stack.type != type || (stack.data == nullptr && shape.count * shape.cols > 0)) {
      throw usage_error(fmt::format("the {} must be {} items of {} x {} in {}", name, shape.count, shape.rows,
                                    shape.cols, name_of(type)));
    }
    const auto [item, row, col] = stack.strides;
    const bool by_rows = order == Order::row_major;
    const AnyView lines = lines_of(stack, order);
    if ((lines.rows > 1 && (by_rows ? col : row) != 1) || (lines.cols > 1 && (by_rows ? row : col) < lines.rows)) {
      throw usage_error(fmt::format("the {} must have contiguous {}", name, by_rows ? "rows" : "columns"));
    }
  }

  /// Some columns of every item. The driver stages pageable memory itself.
  Port port(ConstStackView stack, Range wanted, bool written) const {
    const StackView part{const_cast<std::byte*>(stack.data) + wanted.begin * stack.strides.col * size_of(type),
                         type,
                         {stack.shape.count, stack.shape.rows, wanted.size()},
                         stack.strides};
    return {.shape = part.shape,
            .type = type,
            .written = written,
            .input = part,
            .output = part,
            .route = can_reach(context, stack.place) ? Route::in_place : Route::direct,
            .order = order};
  }

  void enqueue(Queue& queue, StackView frames, StackView products) const {
    const bool by_rows = order == Order::row_major;
    const AnyView frame = lines_of(frames, order);
    queue.multiply({.a = by_rows ? frame : fixed,
                    .b = by_rows ? fixed : frame,
                    .c = lines_of(products, order),
                    .stride_a = by_rows ? frames.strides.item : 0,
                    .stride_b = by_rows ? 0 : frames.strides.item,
                    .stride_c = products.strides.item,
                    .count = frames.shape.count});
  }

  /// Large frames are cut into columns, so that one frame's copies overlap its product; small ones go together.
  void multiply(ConstStackView frames, ConstStackView products) const {
    const auto [count, inner, n] = frames.shape;
    Index width = n;
    Index together = std::min<Index>(count, 1 << 15);
    if (!can_reach(context, frames.place) || !can_reach(context, products.place)) {
      const Index columns = piece_columns(rows, cols, type, context.scheduler().cache_bytes());
      const Index worthwhile = smallest_piece_bytes / ((rows + cols) * size_of(type));
      const Index even = round_up(ceil_div(n * count, pieces_per_frame), product_tile);
      const Index piece = std::min(columns, std::max(worthwhile, even));
      width = std::min(n, piece);
      together = std::clamp<Index>(piece / n, 1, together);
    }
    const ChunkKernel kernel = [this](Queue& queue, std::span<const StackView> operands, std::byte* /*record*/) {
      enqueue(queue, operands.front(), operands.back());
    };
    TileStream stream(context);
    for (const Range items : split({0, count}, together)) {
      for (const Range wanted : split({0, n}, width)) {
        run_chunk(stream, std::array{port(frames, wanted, false), port(products, wanted, true)}, items, kernel, 0);
      }
    }
    stream.finish();
  }

  Context& context;
  Index rows;
  Index cols;
  ScalarType type;
  Order order;
  Workspace memory;
  AnyView fixed;
  ProductCheck check;
};

Multiplier::Multiplier(Context& context, const Source& fixed, const MultiplierOptions& options)
    : state_(std::make_unique<State>(context, fixed, options)) {}

Multiplier::~Multiplier() = default;

Index Multiplier::rows() const { return state_->rows; }
Index Multiplier::cols() const { return state_->cols; }
ScalarType Multiplier::type() const { return state_->type; }
std::optional<double> Multiplier::residual() const { return state_->check.worst(); }

void Multiplier::multiply(ConstStackView frames, StackView products) {
  state_->check_stack("frames", frames, {frames.shape.count, cols(), frames.shape.cols});
  state_->check_stack("products", products, {frames.shape.count, rows(), frames.shape.cols});
  if (frames.shape.count <= 0 || frames.shape.cols <= 0) return;
  state_->multiply(frames, products);
  const bool on_host = frames.place == Place::host && products.place == Place::host;
  if (on_host || state_->context.resources().kind == DeviceKind::cpu) state_->check.check(frames, products);
}

Index multiplier_bytes(Index rows, Index cols, ScalarType type, Index room) {
  const Index fixed = fixed_bytes(rows, cols, type, room);
  const Index columns = piece_columns(rows, cols, type, room - fixed);
  return std::min(room, fixed + tiles_in_flight * piece_bytes(rows, cols, type, columns));
}

}  // namespace eigenstream::batch
