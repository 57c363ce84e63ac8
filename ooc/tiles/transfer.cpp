#include "ooc/tiles/transfer.hpp"

#include "ooc/io/resident.hpp"

namespace eigenstream {

void for_each_part(AnyView block, const ReadBlock& work, Grain grain) {
  constexpr Index side = 256;
  // Each run of a file takes a system call, which costs as much as copying a thousand numbers.
  const Index length = std::clamp<Index>(grain == Grain::rows ? block.cols : block.rows, side, 2048);
  const Index along = grain == Grain::none ? side : length;
  const Index across = round_down(side * side / along, 16);
  const auto rows = split({0, block.rows}, grain == Grain::rows ? across : along);
  const auto cols = split({0, block.cols}, grain == Grain::rows ? along : across);
  const Index count = std::ssize(rows) * std::ssize(cols);
  FirstFailure failure;
  // A team that has just worked spins for milliseconds, and slows the thread that launches kernels beside it.
#pragma omp parallel for schedule(dynamic) if (block.rows * block.cols > side * side)
  for (Index part = 0; part < count; ++part) {
    const Range r = rows[part % std::ssize(rows)];
    const Range c = cols[part / std::ssize(rows)];
    failure.guard([&] { work(r.begin, c.begin, block(r, c)); });
  }
  failure.rethrow();
}

void read_pieces_to_device(Context& context, Queue& queue, AnyView on_device, const ReadBlock& read) {
  StagingRing& ring = context.staging();
  // Squarish pieces keep the runs long in a file of either order.
  const Index entries = ring.slot_bytes() / size_of(on_device.type);
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(entries)));
  const Index width = std::min(on_device.cols, std::max(side, entries / std::max<Index>(on_device.rows, 1)));
  for (const Range cols : split({0, on_device.cols}, width)) {
    for (const Range rows : split({0, on_device.rows}, entries / width)) {
      auto& slot = ring.next();
      const AnyView staged = slot.view(rows.size(), cols.size(), on_device.type);
      wait_for(slot.free);
      context.timeline().on_host("read input", rows.size() * cols.size() * size_of(staged.type),
                                 [&] { read(rows.begin, cols.begin, staged); });
      context.upload(queue, staged, on_device(rows, cols));
      slot.free = queue.record();
    }
  }
}

void read_to_device(Context& context, AnyView on_device, const ReadBlock& read, Grain grain) {
  read_pieces_to_device(context, context.compute(), on_device, [&](Index row, Index col, AnyView piece) {
    for_each_part(piece, [&](Index i, Index j, AnyView part) { read(row + i, col + j, part); }, grain);
  });
}

void read_to_device(Context& context, const Source& source, Index row, Index col, AnyView on_device) {
  const auto read = [&](Index i, Index j, AnyView block) { source.read(row + i, col + j, block); };
  read_to_device(context, on_device, read, source.grain({row, row + on_device.rows}, {col, col + on_device.cols}));
}

Event write_from_device(Context& context, AnyConstView on_device, Sink& sink, Index row, Index col) {
  Queue& download = context.device().queue(Lane::download);
  Queue& disk = context.device().queue(Lane::disk);
  download.wait(context.compute().record());
  const AnyView memory = sink.memory();
  const ResidentMatrix resident = resident_on(context.resources(), sink);
  const Range rows{row, row + on_device.rows};
  const Range cols{col, col + on_device.cols};
  if (resident && !resident.transposed && resident.stored.type == on_device.type) {
    download.copy(on_device, resident.stored(rows, cols));
  } else if (memory.data != nullptr && memory.type == on_device.type && context.device().is_pinned(memory.data)) {
    context.download(download, on_device, memory(rows, cols));
  } else {
    StagingRing& ring = context.staging();
    for (const auto& piece : ring.pieces(on_device.rows, on_device.cols, on_device.type)) {
      auto& slot = ring.next();
      const AnyView staged = slot.view(piece.rows.size(), piece.cols.size(), on_device.type);
      download.wait(slot.free);
      context.download(download, on_device(piece.rows, piece.cols), staged);
      const Index bytes = staged.rows * staged.cols * size_of(staged.type);
      const auto write = [&sink, staged, i = row + piece.rows.begin, j = col + piece.cols.begin] {
        sink.write(i, j, staged);
      };
      if (sink.calls_gpu()) {
        download.synchronize();
        context.timeline().on_host("write result", bytes, write);
      } else {
        disk.wait(download.record());
        context.timeline().on_queue(disk, "write result", bytes, [&] { disk.run_on_host(write); });
        slot.free = disk.record();
      }
    }
  }
  return download.record();
}

}  // namespace eigenstream
