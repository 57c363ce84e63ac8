// A dataset of any rank as the sequence of its bytes: in the file itself, or through the library.
#include <fmt/core.h>

#include "ooc/io/hdf5_dataset.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream::hdf5 {
namespace {

class DatasetBytes final : public Bytes {
 public:
  DatasetBytes(Object dataset, Index element_size) : dataset_(std::move(dataset)), size_(element_size) {
    const auto held = lock();
    dimensions_ = dimensions_of(dataset_.check, dataset_.handle);
  }

  /// In the fewest boxes, each of which is whole along the last dimensions.
  void read(Index offset, std::span<std::byte> bytes) const override {
    std::vector<Range> box(dimensions_.size());
    for (Index first = offset / size_; !bytes.empty();) {
      Index count = 1;
      Index stride = 1;
      for (Index axis = std::ssize(box) - 1; axis >= 0; stride *= dimensions_[axis--]) {
        const Index at = first / stride % dimensions_[axis];
        const Index length = count == stride ? std::max<Index>(std::ssize(bytes) / size_ / stride, 1) : 1;
        box[axis] = {at, std::min(at + length, dimensions_[axis])};
        count *= box[axis].size();
      }
      fetch_box(dataset_, box, bytes.data());
      first += count;
      bytes = bytes.subspan(count * size_);
    }
  }

 private:
  Object dataset_;
  Index size_;
  std::vector<Index> dimensions_;
};

/// Items are read in turn, so the cache must hold every chunk that has a part of one item.
void cache_items(Object& dataset, hid_t creation, StoredArray& array, const ReadOptions& options) {
  const Checker check = dataset.check;
  const auto dimensions = dimensions_of(check, dataset.handle);
  std::vector<hsize_t> chunk(dimensions.size());
  check(H5Pget_chunk(creation, narrow(chunk.size()), chunk.data()));
  const bool slowest = counts_last(array.info, options.hints) == (array.order == Order::column_major);
  const std::size_t count_axis = slowest ? 0 : chunk.size() - 1;
  auto layer = static_cast<double>(array.element.size);
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
    const auto side = narrow<Index>(chunk[axis]);
    layer *= static_cast<double>(axis == count_axis ? side : round_up(dimensions[axis], side));
  }
  const bool fits = layer <= static_cast<double>(most_cached(options));
  if (!fits && check(H5Pget_nfilters(creation)) > 0) {
    throw usage_error(fmt::format("{} is compressed in chunks of which one item needs {:.3g} MB, too much for the "
                                  "memory budget",
                                  array.info.name, layer / 1e6),
                      "raise --host-memory, or rewrite it with h5repack -l CONTI");
  }
  array.info.decoded.memory = std::min(set_cache(dataset, fits ? static_cast<Index>(layer) : 0, options),
                                       count_entries(array.info.name, dimensions) * array.element.size);
}

}  // namespace

void fetch_box(const Object& dataset, const std::vector<Range>& box, std::byte* to) {
  const auto held = lock();
  const Checker& check = dataset.check;
  const Handle type = check.own(H5Dget_type(dataset.handle));
  if (box.empty()) {
    check(H5Dread(dataset.handle, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to));
    return;
  }
  const Selection selection(check, dataset.handle, box);
  check(H5Dread(dataset.handle, type, selection.in_memory, selection.in_file, H5P_DEFAULT, to));
}

std::unique_ptr<Bytes> bytes_by_library(Object dataset, Index element_size) {
  return std::make_unique<DatasetBytes>(std::move(dataset), element_size);
}

std::unique_ptr<Bytes> bytes_in_place(const Object& dataset, hid_t creation, Index count) {
  const Checker& check = dataset.check;
  const H5D_layout_t kind = check(H5Pget_layout(creation));
  if (kind != H5D_VIRTUAL && H5Dget_storage_size(dataset.handle) == 0) {
    throw usage_error(dataset.name() + " was declared but never written", "write the file again");
  }
  const haddr_t address = kind == H5D_CONTIGUOUS ? H5Dget_offset(dataset.handle) : HADDR_UNDEF;
  if (address == HADDR_UNDEF || check(H5Pget_external_count(creation)) > 0) return nullptr;
  // An external link may have led to another file.
  std::string holder(check(H5Fget_name(dataset.handle, nullptr, 0)), '\0');
  check(H5Fget_name(dataset.handle, holder.data(), holder.size() + 1));
  File file(holder, File::Mode::read);
  if (file.size() - narrow<Index>(address) < count) {
    throw usage_error(fmt::format("{} is truncated: it is too short for {}", holder, dataset.location),
                      "copy or save the file again");
  }
  return std::make_unique<FileBytes>(std::move(file), narrow<Index>(address));
}

Index set_cache(Object& dataset, Index needed, const ReadOptions& options) {
  constexpr std::size_t cache_slots = 65521;
  const Checker& check = dataset.check;
  const Index bytes = needed == 0 ? 0 : std::min(most_cached(options), std::max(4 * needed, 256 * mebibyte));
  const Handle access = check.own(H5Pcreate(H5P_DATASET_ACCESS));
  check(H5Pset_chunk_cache(access, cache_slots, bytes, 1));
  // A dataset keeps the cache with which it was first opened.
  dataset.handle = {};
  dataset.handle = check.own(H5Dopen2(dataset.file, dataset.location.c_str(), access));
  return bytes;
}

StoredArray open_dataset_array(Object dataset, Element element, std::vector<std::string> labels,
                               const ReadOptions& options) {
  const Checker check = dataset.check;
  const bool matlab = dataset.has_attribute("MATLAB_class");
  auto dimensions = dimensions_of(check, dataset.handle);
  if (matlab) std::ranges::reverse(dimensions);
  const Order order = matlab ? Order::column_major : Order::row_major;
  StoredArray array{describe_array(dataset.name(), matlab ? "mat" : "hdf5", dimensions, element, order), element,
                    order};
  if (!dimensions.empty() && std::ssize(labels) == dimensions.front()) array.info.row_labels = std::move(labels);

  const Handle creation = check.own(H5Dget_create_plist(dataset.handle));
  array.bytes = bytes_in_place(dataset, creation, count_entries(dataset.name(), dimensions) * element.size);
  if (array.bytes) return array;
  if (check(H5Pget_layout(creation)) == H5D_CHUNKED) cache_items(dataset, creation, array, options);
  array.bytes = bytes_by_library(std::move(dataset), element.size);
  return array;
}

}  // namespace eigenstream::hdf5
