#include "ooc/io/hdf5_dataset.hpp"

#include <fmt/core.h>

#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/scattered.hpp"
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

std::unique_ptr<Bytes> spool_array(const Object& dataset, const FileLayout& layout, const ReadOptions& options) {
  const Index size = layout.element.size;
  const auto stored = bytes_by_library(dataset, size);
  auto spool = std::make_unique<SpooledBytes>(options.host_bytes / 2, options.scratch);
  std::vector<std::byte> bytes;
  const Index most = round_down(std::clamp(options.host_bytes / 4, 64 * kibibyte, 64 * mebibyte), size);
  for (const Range piece : split({0, layout.bytes()}, most)) {
    bytes.resize(piece.size());
    stored->read(piece.begin, bytes);
    spool->append(bytes);
  }
  return spool;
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

/// A one-dimensional dataset of a sparse group, read from first to last. A missing one is empty.
class Sequence {
 public:
  Sequence(const Object& group, const char* member) : name_(group.name() + '/' + member) {
    const auto held = lock();
    const Checker& check = group.check;
    if (check(H5Lexists(group.handle, member, H5P_DEFAULT)) == 0) return;
    Object dataset = group;
    dataset.handle = check.own(H5Dopen2(group.handle, member, H5P_DEFAULT));
    const auto element = element_of(check, check.own(H5Dget_type(dataset.handle)));
    const auto dimensions = dimensions_of(check, dataset.handle);
    if (!element || dimensions.size() != 1) throw damaged();
    size_ = dimensions.front();
    complex_ = element->kind == 'c';
    source_ = std::make_unique<LibrarySource>(dataset, Axes(dimensions), MatrixInfo{},
                                              FileLayout{size_, 1, *element, Order::row_major});
  }

  Index size() const { return size_; }
  bool complex() const { return complex_; }

  Complex128 take() {
    if (taken_ == size_) throw damaged();
    if (taken_ % piece_size == 0) {
      piece_ = Matrix<Complex128>(std::min(piece_size, size_ - taken_), 1);
      source_->read(taken_, 0, piece_.view());
    }
    return piece_(taken_++ % piece_size, 0);
  }

  Index take_index(Range allowed) {
    const double index = take().re;
    if (!(index >= static_cast<double>(allowed.begin) && index < static_cast<double>(allowed.end))) throw damaged();
    return static_cast<Index>(index);
  }

 private:
  static constexpr Index piece_size = 65536;

  Error damaged() const { return usage_error(name_ + " does not fit its sparse matrix", "save the file again"); }

  std::string name_;
  std::unique_ptr<Source> source_;
  Matrix<Complex128> piece_;
  Index size_ = 0;
  Index taken_ = 0;
  bool complex_ = false;
};

std::unique_ptr<Source> load_sparse(const Object& group, const MatrixInfo& info, const ReadOptions& options) {
  auto source = std::make_unique<ScatteredSource>(info, std::nullopt, options);
  Sequence starts(group, "jc");
  Sequence rows(group, "ir");
  Sequence values(group, "data");
  for (Index col = 0, entry = starts.take_index({0, 1}); col < info.cols; ++col) {
    for (const Index end = starts.take_index({entry, rows.size() + 1}); entry < end; ++entry) {
      const ScatteredSource::Entry taken{narrow(rows.take_index({0, info.rows})), narrow(col), values.take()};
      source->add({&taken, 1});
    }
  }
  source->finish();
  return source;
}

}  // namespace

std::unique_ptr<Source> open_dataset(Object dataset, Element element, std::vector<std::string> labels,
                                     const ReadOptions& options) {
  const Checker check = dataset.check;
  const auto dimensions = dimensions_of(check, dataset.handle);
  const bool flat = options.hints.flatten && dimensions.size() > 1;
  const Shape shape = flat ? Shape{} : matrix_shape(dataset.name(), dimensions);
  const bool matlab = dataset.has_attribute("MATLAB_class");
  FileLayout layout{shape.rows, shape.cols, element, Order::row_major};
  if (matlab) layout = transposed(layout);
  std::vector<Index> as_seen = dimensions;
  if (matlab) std::ranges::reverse(as_seen);
  if (flat) {
    const Shape seen = flat_shape(dataset.name(), as_seen, layout.order);
    layout = {seen.rows, seen.cols, element, layout.order};
  }
  MatrixInfo info = describe(dataset.name(), matlab ? "mat" : "hdf5", layout);
  info.dimensions = as_seen;
  if (std::ssize(labels) == info.rows) info.row_labels = std::move(labels);

  const Handle creation = check.own(H5Dget_create_plist(dataset.handle));
  if (auto bytes = bytes_in_place(dataset, creation, layout.bytes())) {
    return dense_source(std::move(info), layout, std::move(bytes));
  }
  if (flat) {
    info.decoded = SpooledBytes::plan(options.host_bytes / 2, layout.bytes());
    return std::make_unique<LazySource>(
        std::move(info), [=] { return dense_source({}, layout, spool_array(dataset, layout, options)); });
  }
  if (check(H5Pget_layout(creation)) == H5D_CHUNKED) {
    return open_chunked(std::move(dataset), creation, Axes(dimensions), std::move(info), layout, options);
  }
  return std::make_unique<LibrarySource>(std::move(dataset), Axes(dimensions), std::move(info), layout);
}

std::unique_ptr<Source> open_sparse(const Object& group, const ReadOptions& options) {
  const Checker& check = group.check;
  const Handle attribute = check.own(H5Aopen(group.handle, "MATLAB_sparse", H5P_DEFAULT));
  Index rows = 0;
  if (H5Sget_simple_extent_npoints(check.own(H5Aget_space(attribute))) == 1) {
    check(H5Aread(attribute, H5T_NATIVE_INT64, &rows));
  }
  const Sequence values(group, "data");
  const Element element = Element::of(make_scalar_type(values.complex(), false));
  MatrixInfo info = describe(group.name(), "mat", {rows, Sequence(group, "jc").size() - 1, element});
  info.storage = fmt::format("{} entries in compressed columns", values.size());
  info.decoded = ScatteredSource::plan(values.size(), options);
  return std::make_unique<LazySource>(info, [=] { return load_sparse(group, info, options); });
}

}  // namespace eigenstream::hdf5
