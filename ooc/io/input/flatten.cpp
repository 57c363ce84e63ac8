#include "ooc/io/input/flatten.hpp"

#include <cstring>
#include <utility>

#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/shape.hpp"
#include "ooc/io/slabs.hpp"

namespace eigenstream {
namespace {

/// Appends an array whose first index varies fastest, `stride` bytes at a step, so that its last one does.
void append_in_c_order(const std::byte* array, std::span<const Index> dimensions, Index stride, Index size,
                       std::vector<std::byte>& to) {
  const Index length = dimensions.front();
  if (dimensions.size() > 1) {
    for (Index k = 0; k < length; ++k) {
      append_in_c_order(array + k * stride, dimensions.subspan(1), stride * length, size, to);
    }
    return;
  }
  const Index start = std::ssize(to);
  to.resize(start + length * size);
  for (Index k = 0; k < length; ++k) std::memcpy(&to[start + k * size], array + k * stride, size);
}

std::unique_ptr<Bytes> spool_lines(const Source& stored, Order order, const std::vector<Index>& line,
                                   const ReadOptions& options) {
  const WriteOptions passing{stored.info().type, options.threads, options.host_bytes / 2};
  const Index size = size_of(passing.type);
  auto spool = std::make_unique<SpooledBytes>(options.host_bytes / 2, options.scratch);
  std::vector<std::byte> rearranged;
  for_each_slab(stored, order, passing, [&](Index /*first*/, AnyView slab) {
    if (line.size() <= 1) return spool->append({slab.data, slab.data + slab.rows * slab.cols * size});
    for (Index j = 0; j < slab.cols; ++j) {
      rearranged.clear();
      append_in_c_order(slab.col_range({j, j + 1}).data, line, size, size, rearranged);
      spool->append(rearranged);
    }
  });
  return spool;
}

}  // namespace

std::unique_ptr<Source> spooled_in_c_order(MatrixInfo info, std::shared_ptr<Source> stored, Order order,
                                           const std::vector<Index>& line, const ReadOptions& options) {
  const FileLayout layout{info.rows, info.cols, Element::of(info.type)};
  info.decoded = stored->info().decoded + SpooledBytes::plan(options.host_bytes / 2, layout.bytes());
  return std::make_unique<LazySource>(std::move(info), [=, source = std::move(stored)]() mutable {
    return dense_source({}, layout, spool_lines(*std::exchange(source, nullptr), order, line, options));
  });
}

std::unique_ptr<Source> flattened(std::unique_ptr<Source> array, const ReadOptions& options) {
  const MatrixInfo& stored = array->info();
  if (stored.cols == 1) return array;
  const FileLayout layout{stored.rows * stored.cols, 1, Element::of(stored.type)};
  MatrixInfo info = describe(stored.name, stored.format, layout);
  info.storage = stored.storage;
  info.dimensions = stored.dimensions;
  if (info.dimensions.empty())
    info.dimensions = options.hints.shape.size() > 2 ? options.hints.shape : std::vector{stored.rows, stored.cols};
  std::vector<Index> row = long_axes(info.dimensions);
  if (!row.empty()) row.erase(row.begin());
  return spooled_in_c_order(std::move(info), std::move(array), Order::row_major, row, options);
}

}  // namespace eigenstream
