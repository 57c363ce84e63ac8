#include "ooc/io/slabs.hpp"

#include <atomic>
#include <future>

#include "ooc/core/transpose.hpp"

namespace eigenstream {
namespace {

constexpr Index block_side = 512;

/// A slab cuts across the lines of a source in the other order, so the wider it is the longer each read.
constexpr Index least_useful_slab = 16 * mebibyte;

}  // namespace

void run_in_parallel(int threads, Index count, const std::function<void(Index)>& work) {
  std::atomic<Index> next = 0;
  const auto take_turns = [&] {
    try {
      for (Index k = next++; k < count; k = next++) work(k);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (Index k = 1; k < std::min<Index>(threads, count); ++k)
    others.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (auto& other : others) other.get();
}

void for_each_slab(const Source& source, Order order, const WriteOptions& options,
                   const std::function<void(Index first, AnyView slab)>& take) {
  const FileLayout layout{source.info().rows, source.info().cols, Element::of(options.type), order};
  const Index length = layout.line_length();
  const Index line_bytes = std::max<Index>(length, 1) * size_of(options.type);
  const Index useful = std::max(block_side, least_useful_slab / line_bytes);
  const Index width = std::clamp<Index>(options.host_bytes / 2 / line_bytes, 1, useful);
  std::vector<std::byte> buffer(std::min(width, layout.line_count()) * line_bytes);

  for (Index first = 0; first < layout.line_count() && length > 0; first += width) {
    const AnyView slab(buffer.data(), length, std::min(width, layout.line_count() - first), length, options.type);
    const Index down = ceil_div(length, block_side);
    run_in_parallel(options.threads, down * ceil_div(slab.cols, block_side), [&](Index k) {
      const Range positions = intersect(Range{0, block_side} + k % down * block_side, {0, length});
      const Range lines = intersect(Range{0, block_side} + k / down * block_side, {0, slab.cols});
      if (order == Order::column_major)
        return source.read(positions.begin, first + lines.begin, slab(positions, lines));
      std::vector<std::byte> memory(lines.size() * positions.size() * size_of(options.type));
      const AnyView block(memory.data(), lines.size(), positions.size(), lines.size(), options.type);
      source.read(first + lines.begin, positions.begin, block);
      copy_transposed(block, slab(positions, lines));
    });
    take(first, slab);
  }
}

}  // namespace eigenstream
