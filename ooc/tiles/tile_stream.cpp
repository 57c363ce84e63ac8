#include "ooc/tiles/tile_stream.hpp"

#include <omp.h>

#include <utility>

namespace eigenstream {

TileStream::~TileStream() {
  if (!finished_) context_.scheduler().abandon_tasks();
}

void TileStream::run(std::vector<Passage> passages,
                     const std::function<void(Queue&, std::span<std::byte* const>)>& enqueue, double share) {
  finished_ = false;
  slot_ = nullptr;
  // The new tiles take the oldest task's places, and so wait for no later task.
  if (std::ssize(under_way_) == tasks_) under_way_.pop_front();
  std::vector<Tile>& tiles = under_way_.emplace_back(passages.size());
  Task task{.share = share};
  for (std::size_t k = 0; k < passages.size(); ++k) {
    if (passages[k].bytes == 0) continue;
    tiles[k] = Tile(context_.scheduler(), passages[k].bytes, std::move(passages[k].carry));
    task.tiles.push_back(tiles[k].use(passages[k].access));
  }
  task.enqueue = [&](Queue& queue) {
    std::vector<std::byte*> places(tiles.size());
    std::ranges::transform(tiles, places.begin(), [](const Tile& tile) { return tile ? tile.view().data : nullptr; });
    enqueue(queue, places);
  };
  context_.scheduler().run(std::move(task));
}

AnyView TileStream::stage(Index rows, Index cols, ScalarType type) {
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

void TileStream::upload(Queue& queue, AnyView on_device, const ReadBlock& read) {
  for (const auto& piece : context_.staging().pieces(on_device.rows, on_device.cols, on_device.type)) {
    const AnyView staged = stage(piece.rows.size(), piece.cols.size(), on_device.type);
    context_.timeline().on_host("read input", staged.rows * staged.cols * size_of(staged.type),
                                [&] { read(piece.rows.begin, piece.cols.begin, staged); });
    context_.upload(queue, staged, on_device(piece.rows, piece.cols));
    slot_->free = queue.record();
  }
}

void TileStream::download(Queue& queue, AnyConstView on_device, const WriteBlock& write) {
  Queue& disk = context_.device().queue(Lane::disk);
  for (const auto& piece : context_.staging().pieces(on_device.rows, on_device.cols, on_device.type)) {
    const AnyView staged = stage(piece.rows.size(), piece.cols.size(), on_device.type);
    context_.download(queue, on_device(piece.rows, piece.cols), staged);
    disk.wait(queue.record());
    context_.timeline().on_queue(disk, "write result", staged.rows * staged.cols * size_of(staged.type), [&] {
      disk.run_on_host([write, piece, staged, threads = context_.resources().threads] {
        omp_set_num_threads(threads);  // on a GPU this is a thread of the driver's
        write(piece.rows.begin, piece.cols.begin, staged);
      });
    });
    slot_->free = written_ = disk.record();
  }
}

void TileStream::finish() {
  under_way_.clear();
  context_.scheduler().finish_copies();
  wait_for(std::exchange(written_, nullptr));
  finished_ = true;
}

}  // namespace eigenstream
