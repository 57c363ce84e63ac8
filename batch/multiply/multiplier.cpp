// A row-major product is formed as its transpose, frameᵀ·fixedᵀ, so that neither order needs a transposition per frame.
#include "batch/multiply/multiplier.hpp"

#include <fmt/core.h>

#include "batch/check/product_check.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/io/shape.hpp"
#include "ooc/tiles/transfer.hpp"

namespace eigenstream::batch {
namespace {

/// Pieces of a frame that are under way at once. With four, a frame's first upload and last download, which nothing
/// hides, are a quarter of each copy.
constexpr Index pieces_per_frame = 4;
constexpr Index largest_piece_bytes = 16 * mebibyte;
/// A smaller copy or product would be mostly latency.
constexpr Index smallest_piece_bytes = 512 * kibibyte;
constexpr Index product_tile = 128;

struct MultiplierBuffers {
  MultiplierBuffers(Layout& layout, Index rows, Index cols, ScalarType type, Index columns)
      : fixed(layout.take_bytes(rows * cols * size_of(type)).data()) {
    for (auto& piece : pieces) {
      piece.frame = layout.take_bytes(cols * columns * size_of(type)).data();
      piece.product = layout.take_bytes(rows * columns * size_of(type)).data();
    }
  }

  struct Piece {
    std::byte* frame = nullptr;
    std::byte* product = nullptr;
    Event free;
  };

  std::byte* fixed;
  std::array<Piece, pieces_per_frame> pieces;
};

/// The columns of frames that a piece can hold.
Index piece_columns(Index rows, Index cols, ScalarType type, Index room) {
  Index columns = std::max(product_tile, largest_piece_bytes / ((rows + cols) * size_of(type)));
  const Index least = measure<MultiplierBuffers>(rows, cols, type, Index{1});
  if (least > room) {
    throw usage_error(fmt::format("the fixed matrix and a few columns take {} on the device, which has {}",
                                  format_bytes(least), format_bytes(room)),
                      "raise --device-memory");
  }
  // Half of what is left stays free for other jobs.
  while (measure<MultiplierBuffers>(rows, cols, type, columns) > (least + room) / 2) columns /= 2;
  return columns;
}

/// A stack in the caller's memory, as a source.
class ItemSource final : public Source {
 public:
  ItemSource(Context& context, ConstStackView item)
      : item_(item),
        info_{.name = "the fixed matrix", .rows = item.shape.rows, .cols = item.shape.cols, .type = item.type} {
    if (item.shape.count != 1 || item.data == nullptr)
      throw usage_error("the fixed matrix must be a stack of one item");
    check_shape(info_.name, {info_.rows, info_.cols});
    if (item.place == Place::host) return;
    // The check needs it on the host once.
    const bool by_rows = item.strides.col == 1 && item.strides.row >= info_.cols;
    if (!by_rows && !(item.strides.row == 1 && item.strides.col >= info_.rows)) {
      throw usage_error("a fixed matrix in device memory must have contiguous rows or columns");
    }
    const Index length = by_rows ? info_.cols : info_.rows;
    const Index lines = by_rows ? info_.rows : info_.cols;
    copy_.resize(length * lines * size_of(item.type));
    context.get({item.data, length, lines, by_rows ? item.strides.row : item.strides.col, item.type},
                {copy_.data(), length, lines, length, item.type});
    item_.data = copy_.data();
    item_.strides = dense_strides(item.shape, by_rows ? Order::row_major : Order::column_major);
  }

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    const Strides strides = item_.strides;
    const ConstStackView columns{item_.data, item_.type, {info_.cols, info_.rows, 1}, {strides.col, strides.row, 0}};
    gather_part(columns, row, col, block);
  }

 private:
  ConstStackView item_;
  MatrixInfo info_;
  std::vector<std::byte> copy_;
};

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
        by_rows(options.order == Order::row_major),
        columns(piece_columns(rows, cols, type, engine.scheduler().cache_bytes())),
        buffers(engine, rows, cols, type, columns),
        check(source, type, options.verify) {
    read_to_device(context, stored(buffers.fixed, rows, cols), [&](Index i, Index j, AnyView part) {
      if (!by_rows) return source.read(i, j, part);
      std::vector<std::byte> bytes(part.rows * part.cols * size_of(type));
      source.read(j, i, {bytes.data(), part.cols, part.rows, part.cols, type});
      gather_part(ConstStackView{bytes.data(), type, {part.cols, part.rows, 1}, {1, part.cols, 0}}, 0, 0, part);
    });
    context.compute().synchronize();
  }

  /// An r × c matrix in the frames' order, as the column-major matrix that its memory is.
  AnyView stored(const std::byte* data, Index r, Index c, Index ld = 0) const {
    const Index length = by_rows ? c : r;
    return {const_cast<std::byte*>(data), length, by_rows ? r : c, std::max(ld, length), type};
  }

  /// Some columns of one item.
  AnyView stored(ConstStackView stack, Index item, Range wanted) const {
    const std::byte* first =
        stack.data + (item * stack.strides.item + wanted.begin * stack.strides.col) * size_of(type);
    return stored(first, stack.shape.rows, wanted.size(), by_rows ? stack.strides.row : stack.strides.col);
  }

  void check_stack(const char* name, ConstStackView stack, StackShape shape) const {
    if (stack.shape != shape || stack.type != type || (stack.data == nullptr && shape.count * shape.cols > 0)) {
      throw usage_error(fmt::format("the {} must be {} items of {} x {} in {}", name, shape.count, shape.rows,
                                    shape.cols, name_of(type)));
    }
    const auto [item, row, col] = stack.strides;
    const AnyView lines = stored(nullptr, shape.rows, shape.cols);
    if ((lines.rows > 1 && (by_rows ? col : row) != 1) || (lines.cols > 1 && (by_rows ? row : col) < lines.rows)) {
      throw usage_error(fmt::format("the {} must have contiguous {}", name, by_rows ? "rows" : "columns"));
    }
  }

  bool in_place(ConstStackView stack) const {
    const Resources& resources = context.resources();
    return stack.place == Place::device || (resources.kind == DeviceKind::cpu && !resources.checking_seed);
  }

  /// Copies between the caller's stack and a piece, in one call if the items follow one another without gaps.
  void move(ConstStackView stack, Range items, Range wanted, std::byte* on_device, Lane lane) const {
    const bool whole =
        wanted.size() == stack.shape.cols && stack.is_dense(by_rows ? Order::row_major : Order::column_major);
    for (const Range run : split(items, whole ? items.size() : 1)) {
      AnyView there = stored(stack, run.begin, wanted);
      if (whole)
        there = {there.data, there.rows * there.cols * run.size(), 1, there.rows * there.cols * run.size(), type};
      const AnyView here(on_device, there.rows, there.cols, there.rows, type);
      on_device += here.rows * here.cols * size_of(type);
      Queue& queue = context.device().queue(lane);
      lane == Lane::upload ? context.upload(queue, there, here) : context.download(queue, here, there);
    }
  }

  void enqueue(Queue& compute, MultiplierBuffers::Piece& piece, ConstStackView frames, ConstStackView products,
               Range items, Range wanted) {
    AnyView frame = stored(frames, items.begin, wanted);
    AnyView product = stored(products, items.begin, wanted);
    Index frame_stride = frames.strides.item;
    Index product_stride = products.strides.item;
    if (!in_place(frames)) {
      Queue& upload = context.device().queue(Lane::upload);
      upload.wait(piece.free);
      move(frames, items, wanted, piece.frame, Lane::upload);
      compute.wait(upload.record());
      frame = stored(piece.frame, cols, wanted.size());
      frame_stride = cols * wanted.size();
    }
    if (!in_place(products)) {
      compute.wait(piece.free);
      product = stored(piece.product, rows, wanted.size());
      product_stride = rows * wanted.size();
    }
    const AnyView fixed = stored(buffers.fixed, rows, cols);
    compute.multiply({.a = by_rows ? frame : fixed,
                      .b = by_rows ? fixed : frame,
                      .c = product,
                      .stride_a = by_rows ? frame_stride : 0,
                      .stride_b = by_rows ? 0 : frame_stride,
                      .stride_c = product_stride,
                      .count = items.size()});
    piece.free = compute.record();
    if (in_place(products)) return;
    Queue& download = context.device().queue(Lane::download);
    download.wait(piece.free);
    move(products, items, wanted, piece.product, Lane::download);
    piece.free = download.record();
  }

  /// Large frames are cut into columns, so that one frame's copies overlap its product; small ones go together.
  void multiply(ConstStackView frames, ConstStackView products) {
    const auto [count, inner, n] = frames.shape;
    Index width = n;
    Index together = std::min<Index>(count, 1 << 15);
    if (!in_place(frames) || !in_place(products)) {
      const Index worthwhile = smallest_piece_bytes / ((rows + cols) * size_of(type));
      const Index even = round_up(ceil_div(n * count, pieces_per_frame), product_tile);
      const Index piece = std::min(columns, std::max(worthwhile, even));
      width = std::min(n, piece);
      together = std::clamp<Index>(piece / n, 1, together);
    }
    Sweep sweep;
    for (const Range items : split({0, count}, together)) {
      for (const Range wanted : split({0, n}, width)) {
        auto* piece = &buffers.pieces.at(sweep.size() % pieces_per_frame);
        sweep.push_back(
            {.enqueue = [=, this](Queue& queue) { enqueue(queue, *piece, frames, products, items, wanted); }});
      }
    }
    context.scheduler().run(sweep);
    for (const auto& piece : buffers.pieces) wait_for(piece.free);
  }

  Context& context;
  Index rows;
  Index cols;
  ScalarType type;
  bool by_rows;
  Index columns;
  Allocated<MultiplierBuffers> buffers;
  ProductCheck check;
};

Multiplier::Multiplier(Context& context, const Source& fixed, const MultiplierOptions& options)
    : state_(std::make_unique<State>(context, fixed, options)) {}

Multiplier::Multiplier(Context& context, ConstStackView fixed, const MultiplierOptions& options)
    : Multiplier(context, ItemSource(context, fixed), options) {}

Multiplier::~Multiplier() = default;

Index Multiplier::rows() const { return state_->rows; }
Index Multiplier::cols() const { return state_->cols; }
ScalarType Multiplier::type() const { return state_->type; }
std::optional<double> Multiplier::residual() const { return state_->check.worst(); }
double Multiplier::bound() const { return state_->check.bound(); }

void Multiplier::multiply(ConstStackView frames, StackView products) {
  state_->check_stack("frames", frames, {frames.shape.count, cols(), frames.shape.cols});
  state_->check_stack("products", products, {frames.shape.count, rows(), frames.shape.cols});
  if (frames.shape.count <= 0 || frames.shape.cols <= 0) return;
  try {
    state_->multiply(frames, products);
  } catch (...) {
    state_->context.device().drain();  // the caller's memory may go
    throw;
  }
  const bool on_host = frames.place == Place::host && products.place == Place::host;
  if (on_host || state_->context.resources().kind == DeviceKind::cpu) state_->check.check(frames, products);
}

Index multiplier_bytes(Index rows, Index cols, ScalarType type, Index room) {
  return measure<MultiplierBuffers>(rows, cols, type, piece_columns(rows, cols, type, room));
}

}  // namespace eigenstream::batch
