#include "ooc/io/scientific/hdf5/dataset.hpp"

#include <fmt/core.h>

#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/scientific/arrays/sparse_arrays.hpp"
#include "ooc/io/scientific/hdf5/files.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream::hdf5 {
namespace {

/// The library decompresses a chunk whole. A block needs little of a chunk this long and thin, so that reading in place
/// would decompress each one over and over.
constexpr Index thin_chunk_length = 2048;
constexpr Index thin_chunk_ratio = 16;

/// A dataset as lines (its slower dimension) of positions (its faster one). Any other dimensions have length 1.
struct Axes {
  std::size_t rank;
  std::size_t line = 0;
  std::size_t position = 1;

  explicit Axes(const std::vector<Index>& dimensions) : rank(dimensions.size()) {
    if (rank <= 2) return;
    // As in matrix_shape, the first dimensions of length 1 go.
    std::vector<std::size_t> kept;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (dimensions[axis] != 1 || axis - kept.size() == rank - 2) kept.push_back(axis);
    }
    line = kept.at(0);
    position = kept.at(1);
  }

  std::vector<Range> box(Range lines, Range positions) const {
    std::vector<Range> ranges(std::max<std::size_t>(rank, 2), Range{0, 1});
    ranges[line] = lines;
    ranges[position] = positions;
    ranges.resize(rank);
    return ranges;
  }
};

/// Reads through the library, one thread at a time.
class LibrarySource final : public Source {
 public:
  LibrarySource(Object dataset, Axes axes, MatrixInfo info, const FileLayout& layout)
      : dataset_(std::move(dataset)), axes_(axes), info_(std::move(info)), layout_(layout) {}

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    if (block.empty()) return;
    const FileLayout layout{block.rows, block.cols, layout_.element, layout_.order};
    const Range rows{row, row + block.rows};
    const Range cols{col, col + block.cols};
    std::vector<std::byte> stored(layout.bytes());
    fetch_box(dataset_, layout.order == Order::row_major ? axes_.box(rows, cols) : axes_.box(cols, rows),
              stored.data());
    read_dense(layout, MemoryBytes(stored), 0, 0, block);
  }

 private:
  Object dataset_;
  Axes axes_;
  MatrixInfo info_;
  FileLayout layout_;
};

FileLayout transposed(FileLayout layout) {
  std::swap(layout.rows, layout.cols);
  layout.order = layout.order == Order::row_major ? Order::column_major : Order::row_major;
  return layout;
}

/// Decompresses the dataset once into a spool, following its chunks down the columns or along the rows.
std::unique_ptr<Source> unpack(const Object& dataset, Axes axes, const FileLayout& layout, bool along_rows,
                               const ReadOptions& options) {
  const FileLayout seen = along_rows ? transposed(layout) : layout;
  const LibrarySource source(dataset, axes, {}, seen);
  auto spool = std::make_unique<SpooledBytes>(options.host_bytes / 4, options.scratch);
  const ScalarType type = layout.element.scalar();
  const Index width = std::max<Index>(1, std::min(options.host_bytes / 8, 16 * mebibyte) / (seen.rows * size_of(type)));
  std::vector<std::byte> slab;
  for (const Range cols : split({0, seen.cols}, width)) {
    slab.resize(seen.rows * cols.size() * size_of(type));
    source.read(0, cols.begin, {slab.data(), seen.rows, cols.size(), seen.rows, type});
    spool->append(slab);
  }
  const Order order = along_rows ? Order::row_major : Order::column_major;
  return dense_source({}, {layout.rows, layout.cols, Element::of(type), order}, std::move(spool));
}

std::unique_ptr<Source> open_chunked(Object dataset, hid_t creation, Axes axes, MatrixInfo info,
                                     const FileLayout& layout, const ReadOptions& options) {
  const Checker check = dataset.check;
  std::vector<hsize_t> chunk(std::max<std::size_t>(axes.rank, 2), 1);
  check(H5Pget_chunk(creation, narrow(axes.rank), chunk.data()));
  Shape sides{narrow<Index>(chunk[axes.line]), narrow<Index>(chunk[axes.position])};
  if (layout.order == Order::column_major) std::swap(sides.rows, sides.cols);
  const bool compressed = check(H5Pget_nfilters(creation)) > 0;
  info.storage += fmt::format(", in {}chunks of {} x {}", compressed ? "compressed " : "", sides.rows, sides.cols);

  if (compressed && sides.rows > most_cached(options) / layout.element.size / sides.cols) {
    throw usage_error(fmt::format("{} is compressed in chunks of {} x {}, too large for the memory budget", info.name,
                                  sides.rows, sides.cols),
                      "raise --host-memory, or rewrite it with h5repack -l CHUNK=256x256");
  }
  const Index chunk_bytes = compressed ? sides.rows * sides.cols * layout.element.size : 0;
  info.decoded.memory = std::min(set_cache(dataset, chunk_bytes, options), layout.bytes());

  const auto [shorter, longer] = std::minmax(sides.rows, sides.cols);
  if (!compressed || longer <= thin_chunk_length || longer <= thin_chunk_ratio * shorter) {
    return std::make_unique<LibrarySource>(std::move(dataset), axes, std::move(info), layout);
  }
  info.decoded = info.decoded + SpooledBytes::plan(options.host_bytes / 4, layout.count() * size_of(info.type));
  return std::make_unique<LazySource>(std::move(info),
                                      [=] { return unpack(dataset, axes, layout, sides.cols > sides.rows, options); });
}

/// A member of a sparse group. A missing one is empty.
Sequence member_sequence(const Object& group, const char* member) {
  const auto held = lock_hdf5();
  const Checker& check = group.check;
  Object dataset = group;
  dataset.location += fmt::format("/{}", member);
  if (check(H5Lexists(group.handle, member, H5P_DEFAULT)) == 0) return {dataset.name(), {}, 0, nullptr};
  dataset.handle = check.own(H5Dopen2(group.handle, member, H5P_DEFAULT));
  note_files_of(check, dataset.handle);
  const auto element = element_of(check, check.own(H5Dget_type(dataset.handle)));
  if (!element) throw usage_error(dataset.name() + " is not an array of numbers", "save the file again");
  const Boxes boxes = boxes_of(dataset, element->size);
  return {dataset.name(), *element, count_entries(dataset.name(), boxes.dimensions), fetched_bytes(boxes)};
}

}  // namespace

std::unique_ptr<Source> open_dataset(Object dataset, Element element, std::vector<std::string> labels,
                                     const ReadOptions& options) {
  if (options.hints.flatten || !packing_of(dataset, element).plain()) {
    return as_matrix(open_dataset_array(std::move(dataset), element, std::move(labels), Reading::any_order, options),
                     options.hints.flatten);
  }
  const Checker check = dataset.check;
  const auto dimensions = dimensions_of(check, dataset.handle);
  const Shape shape = matrix_shape(dataset.name(), dimensions);
  const bool matlab = dataset.by_columns();
  FileLayout layout{shape.rows, shape.cols, element, Order::row_major};
  if (matlab) layout = transposed(layout);
  std::vector<Index> as_seen = dimensions;
  if (matlab) std::ranges::reverse(as_seen);
  MatrixInfo info = describe(dataset.name(), matlab ? "mat" : "hdf5", layout);
  info.dimensions = as_seen;
  if (std::ssize(labels) == info.rows) info.row_labels = std::move(labels);

  const Handle creation = check.own(H5Dget_create_plist(dataset.handle));
  if (auto bytes = bytes_in_place(dataset, creation, layout.bytes())) {
    return dense_source(std::move(info), layout, std::move(bytes));
  }
  if (check(H5Pget_layout(creation)) == H5D_CHUNKED) {
    return open_chunked(std::move(dataset), creation, Axes(dimensions), std::move(info), layout, options);
  }
  return std::make_unique<LibrarySource>(std::move(dataset), Axes(dimensions), std::move(info), layout);
}

std::unique_ptr<Source> open_sparse(const Object& group, const ReadOptions& options) {
  const bool octave = group.is_octave_value();
  const char* const starts = octave ? "cidx" : "jc";
  const char* const rows = octave ? "ridx" : "ir";
  const Range any{0, Index{1} << 56};
  Index row_count = 0;
  if (octave) {
    row_count = member_sequence(group, "nr").take_index(any);
  } else if (const auto given = read_attribute(group.check, group.handle, "MATLAB_sparse");
             given && given->numbers.size() == 1) {
    row_count = std::llround(given->numbers.front());
  }
  const Sequence values = member_sequence(group, "data");
  MatrixInfo info{group.name(), "mat", row_count, member_sequence(group, starts).size() - 1,
                  make_scalar_type(is_complex_type(values.type()), false)};
  info.storage = fmt::format("{} entries in compressed columns", values.size());
  return sparse_source(info, values.size(), options, [=](const VisitEntry& visit) {
    Sequence data = member_sequence(group, "data");
    for_each_compressed(member_sequence(group, starts), member_sequence(group, rows), info.cols, info.rows,
                        [&](Index col, Index row) { visit(row, col, data.take()); });
  });
}

}  // namespace eigenstream::hdf5
