#include "batch/conveyor.hpp"

#include <fmt/core.h>
#include <omp.h>

#include "ooc/core/error.hpp"

namespace eigenstream::batch {
namespace {

/// A dense run of items, as the matrix that has one in each column.
AnyView as_columns(const std::byte* data, const Port& port, Range items) {
  const Index entries = port.shape.item_entries();
  return {const_cast<std::byte*>(data), entries, items.size(), entries, port.type};
}

}  // namespace

Route choose_route(Context& context, const Port& port) {
  if (port.is_file()) return Route::staged;
  const ConstStackView given = port.given();
  if (given.shape != port.shape || (given.data == nullptr && port.shape.count > 0)) {
    throw usage_error(fmt::format("{} must be a stack of {} items of {} x {}", port.name, port.shape.count,
                                  port.shape.rows, port.shape.cols));
  }
  const bool gpu = context.resources().kind == DeviceKind::cuda;
  if (given.type != port.type) {
    if (!port.written && !(gpu && given.place == Place::device)) return Route::staged;
    throw usage_error(fmt::format("{} is {}, and must be {}", port.name, name_of(given.type), name_of(port.type)));
  }
  // The checking mode stands in for a GPU, so it keeps host memory apart.
  if (given.place == Place::device || (!gpu && !context.resources().checking_seed)) return Route::in_place;
  const bool dense = given.is_dense(Order::row_major) || given.is_dense(Order::column_major);
  const Index bytes = port.shape.count * port.moved_bytes();
  Device& device = context.device();
  const bool direct = dense && bytes > 0 && device.is_pinned(given.data) && device.is_pinned(given.data + bytes - 1);
  return direct ? Route::direct : Route::staged;
}

AnyView as_words(std::span<std::byte> record) {
  const Index words = std::ssize(record) / Index{sizeof(float)};
  return {record.data(), words, 1, words, ScalarType::float32};
}

Berth::Berth(Layout& layout, std::span<const Port> ports, Index items, Index record_bytes)
    : record(layout.take_bytes(round_up(record_bytes, sizeof(float)))) {
  for (const Port& port : ports) operands.push_back(layout.take_bytes(items * port.moved_bytes()).data());
}

AnyView Conveyor::stage(Index rows, Index cols, ScalarType type) {
  const Index bytes = round_up(rows * cols * size_of(type), sizeof(Complex128));
  if (slot_ == nullptr || slot_used_ + bytes > context_.staging().slot_bytes()) {
    slot_ = &context_.staging().next();
    slot_used_ = 0;
    wait_for(slot_->free);
  }
  AnyView view = slot_->view(rows, cols, type);
  view.data += std::exchange(slot_used_, slot_used_ + bytes);
  return view;
}

std::vector<StackView> Conveyor::bring(Berth& berth, Range items) {
  Queue& upload = context_.device().queue(Lane::upload);
  upload.wait(berth.free);
  slot_ = nullptr;
  std::vector<StackView> views;
  bool carried = false;
  for (std::size_t k = 0; k < ports_.size(); ++k) {
    const Port& port = ports_[k];
    const StackShape shape{items.size(), port.shape.rows, port.shape.cols};
    const ConstStackView given = port.route == Route::staged ? ConstStackView{} : port.given().items(items);
    std::byte* data = port.route == Route::in_place ? const_cast<std::byte*>(given.data) : berth.operands[k];
    views.push_back({data, port.type, shape, port.route == Route::staged ? dense_strides(shape) : given.strides});
    if (port.route == Route::in_place) continue;
    carried = true;
    if (port.written) continue;
    const AnyView on_device = as_columns(data, port, items);
    if (port.route == Route::direct) {
      context_.upload(upload, as_columns(given.data, port, items), on_device);
      continue;
    }
    for (const auto& piece : context_.staging().pieces(on_device.rows, on_device.cols, port.type)) {
      const AnyView staged = stage(piece.rows.size(), piece.cols.size(), port.type);
      gather(port.input, piece.rows.begin, items.begin + piece.cols.begin, staged);
      context_.upload(upload, staged, on_device(piece.rows, piece.cols));
      slot_->free = upload.record();
    }
  }
  if (carried) context_.compute().wait(upload.record());
  return views;
}

void Conveyor::download(AnyConstView from, std::function<void(AnyConstView)> consume) {
  Queue& link = context_.device().queue(Lane::download);
  Queue& disk = context_.device().queue(Lane::disk);
  const AnyView staged = stage(from.rows, from.cols, from.type);
  context_.download(link, from, staged);
  disk.wait(link.record());
  disk.run_on_host([staged, consume = std::move(consume), threads = context_.resources().threads] {
    omp_set_num_threads(threads);  // on a GPU this is a thread of the driver's
    consume(staged);
  });
  slot_->free = disk.record();
}

void Conveyor::take(Berth& berth, Range items, std::function<void(const std::byte*)> read_record) {
  Queue& link = context_.device().queue(Lane::download);
  link.wait(context_.compute().record());
  for (std::size_t k = 0; k < ports_.size(); ++k) {
    const Port& port = ports_[k];
    if (!port.written || port.route == Route::in_place) continue;
    const AnyView on_device = as_columns(berth.operands[k], port, items);
    if (port.route == Route::direct) {
      context_.download(link, on_device, as_columns(port.output.view.items(items).data, port, items));
      continue;
    }
    for (const auto& piece : context_.staging().pieces(on_device.rows, on_device.cols, port.type)) {
      download(on_device(piece.rows, piece.cols), [&port, piece, items](AnyConstView staged) {
        scatter(staged, piece.rows.begin, items.begin + piece.cols.begin, port.output);
      });
    }
  }
  download(as_words(berth.record),
           [read_record = std::move(read_record)](AnyConstView staged) { read_record(staged.data); });
  berth.free = link.record();
}

}  // namespace eigenstream::batch
