#include "ooc/io/scientific/arrays/boxes.hpp"

#include <fmt/core.h>

#include <mutex>

#include "ooc/core/error.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace {

class FetchedBytes final : public Bytes {
 public:
  explicit FetchedBytes(Boxes boxes) : boxes_(std::move(boxes)) {}

  /// In the fewest boxes, each of which is whole along the last dimensions.
  void read(Index offset, std::span<std::byte> bytes) const override {
    const auto& [dimensions, size, fetch] = boxes_;
    std::vector<Range> box(dimensions.size());
    for (Index first = offset / size; !bytes.empty();) {
      Index count = 1;
      Index stride = 1;
      for (Index axis = std::ssize(box) - 1; axis >= 0; stride *= dimensions[axis--]) {
        const Index at = first / stride % dimensions[axis];
        const Index length = count == stride ? std::max<Index>(std::ssize(bytes) / size / stride, 1) : 1;
        box[axis] = {at, std::min(at + length, dimensions[axis])};
        count *= box[axis].size();
      }
      fetch(box, bytes.data());
      first += count;
      bytes = bytes.subspan(count * size);
    }
  }

 private:
  Boxes boxes_;
};

Index box_entries(const std::vector<Index>& sides) { return count_entries("a chunk", sides); }

/// The spool holds bricks of whole chunks, one after another, so that no shape of chunk needs a cache.
class DecodedBytes final : public Bytes {
 public:
  DecodedBytes(Boxes boxes, std::vector<Index> chunk, const ReadOptions& options)
      : boxes_(std::move(boxes)), brick_(std::move(chunk)), spool_(options.host_bytes / 2, options.scratch) {
    const Index most = std::clamp(options.host_bytes / 4, 64 * kibibyte, 16 * mebibyte) / boxes_.element_size;
    for (Index axis = std::ssize(brick_) - 1; axis >= 0; --axis) {
      brick_[axis] = std::min(boxes_.dimensions[axis], brick_[axis] * std::max<Index>(most / box_entries(brick_), 1));
    }
  }

  void read(Index offset, std::span<std::byte> bytes) const override {
    std::call_once(once_, [this] {
      try {
        decode_bricks();
      } catch (...) {
        failure_ = std::current_exception();
      }
      boxes_.fetch = nullptr;
    });
    if (failure_) std::rethrow_exception(failure_);
    const Index size = boxes_.element_size;
    for (Index entry = offset / size; !bytes.empty();) {
      const Range run = spooled_run(entry);
      const Index count = std::min(run.size(), std::ssize(bytes) / size);
      spool_.read(run.begin * size, bytes.first(count * size));
      entry += count;
      bytes = bytes.subspan(count * size);
    }
  }

 private:
  Range brick_around(Index axis, Index at) const {
    const Index begin = round_down(at, brick_[axis]);
    return {begin, std::min(begin + brick_[axis], boxes_.dimensions[axis])};
  }

  void decode_bricks() const {
    std::vector<Range> box(brick_.size());
    std::vector<std::byte> bytes;
    for (Index brick = 0;; ++brick) {
      Index rest = brick;
      Index count = 1;
      for (Index axis = std::ssize(box) - 1; axis >= 0; --axis) {
        const Index along = ceil_div(boxes_.dimensions[axis], brick_[axis]);
        box[axis] = brick_around(axis, rest % along * brick_[axis]);
        count *= box[axis].size();
        rest /= along;
      }
      if (rest > 0) return;
      bytes.resize(count * boxes_.element_size);
      boxes_.fetch(box, bytes.data());
      starts_.push_back(spool_.size() / boxes_.element_size);
      spool_.append(bytes);
    }
  }

  /// Where an entry is in the spool, with those that follow it both there and in the array.
  Range spooled_run(Index entry) const {
    Index brick = 0;
    Index bricks = 1;
    Index place = 0;
    Index places = 1;
    Index length = 1;
    bool whole = true;
    for (Index axis = std::ssize(brick_) - 1; axis >= 0; entry /= boxes_.dimensions[axis--]) {
      const Index at = entry % boxes_.dimensions[axis];
      const Range side = brick_around(axis, at);
      brick += at / brick_[axis] * bricks;
      bricks *= ceil_div(boxes_.dimensions[axis], brick_[axis]);
      place += (at - side.begin) * places;
      places *= side.size();
      if (whole) length = places - place;
      whole = whole && side.size() == boxes_.dimensions[axis];
    }
    return Range{place, place + length} + starts_[brick];
  }

  mutable Boxes boxes_;
  std::vector<Index> brick_;
  mutable SpooledBytes spool_;
  mutable std::vector<Index> starts_;
  mutable std::once_flag once_;
  mutable std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Bytes> fetched_bytes(Boxes boxes) { return std::make_unique<FetchedBytes>(std::move(boxes)); }

std::unique_ptr<Bytes> decoded_bytes(Boxes boxes, const Chunks& chunks, const ReadOptions& options, MatrixInfo& info) {
  const bool fits = box_entries(chunks.sides) <= most_cached(options) / boxes.element_size;
  if (!fits && chunks.compressed) {
    throw usage_error(fmt::format("{} is compressed in chunks of the shape {}, too large for the memory budget",
                                  info.name, format_shape(chunks.sides)),
                      "raise --host-memory, or rewrite it with smaller chunks, as nccopy -c or h5repack -l does");
  }
  std::vector<Index> sides = fits ? chunks.sides : std::vector<Index>{};
  sides.resize(boxes.dimensions.size(), 1);
  const Index bytes = count_entries(info.name, boxes.dimensions) * boxes.element_size;
  info.decoded = info.decoded + SpooledBytes::plan(options.host_bytes / 2, bytes);
  return std::make_unique<DecodedBytes>(std::move(boxes), std::move(sides), options);
}

}  // namespace eigenstream
