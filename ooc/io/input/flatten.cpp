#include "ooc/io/input/flatten.hpp"

#include <cstring>
#include <utility>

#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/shape.hpp"
#include "ooc/io/slabs.hpp"

namespace eigenstream {
namespace {

std::vector<Index> dimensions_before(const MatrixInfo& array, const Hints& hints) {
  if (!array.dimensions.empty()) return array.dimensions;
  return hints.shape.size() > 2 ? hints.shape : std::vector{array.rows, array.cols};
}

std::unique_ptr<Bytes> spool_rows(const Source& array, const ReadOptions& options) {
  const MatrixInfo& info = array.info();
  const std::vector<Index> dimensions = long_axes(dimensions_before(info, options.hints));
  auto spool = std::make_unique<SpooledBytes>(options.host_bytes / 2, options.scratch);
  const Index size = size_of(info.type);
  std::vector<std::byte> row;
  for_each_slab(array, Order::row_major, {info.type, options.threads, options.host_bytes / 2},
                [&](Index /*first*/, AnyView slab) {
                  if (dimensions.size() <= 2)
                    return spool->append({slab.data, slab.data + slab.rows * slab.cols * size});
                  for (Index j = 0; j < slab.cols; ++j) {
                    row.clear();
                    append_in_c_order(slab.col_range({j, j + 1}).data, std::span(dimensions).subspan(1), size, size,
                                      row);
                    spool->append(row);
                  }
                });
  return spool;
}

}  // namespace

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

std::unique_ptr<Source> flattened(std::unique_ptr<Source> array, const ReadOptions& options) {
  const MatrixInfo& stored = array->info();
  if (stored.cols == 1) return array;
  const FileLayout layout{stored.rows * stored.cols, 1, Element::of(stored.type)};
  MatrixInfo info = describe(stored.name, stored.format, layout);
  info.storage = stored.storage;
  info.dimensions = dimensions_before(stored, options.hints);
  info.decoded = stored.decoded + SpooledBytes::plan(options.host_bytes / 2, layout.bytes());
  return std::make_unique<LazySource>(
      std::move(info), [=, source = std::shared_ptr<Source>(std::move(array))]() mutable {
        return dense_source({}, layout, spool_rows(*std::exchange(source, nullptr), options));
      });
}

}  // namespace eigenstream
