// A dataset of any rank as the sequence of its bytes: in the file itself, or through the library.
#include <fmt/core.h>

#include "ooc/io/scientific/hdf5/dataset.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream::hdf5 {
namespace {

Chunks chunks_of(const Checker& check, hid_t creation, std::size_t rank) {
  if (check(H5Pget_layout(creation)) != H5D_CHUNKED) return {};
  std::vector<hsize_t> sides(rank);
  check(H5Pget_chunk(creation, narrow(rank), sides.data()));
  return {{sides.begin(), sides.end()}, check(H5Pget_nfilters(creation)) > 0};
}

/// Items are read in turn, so the cache must hold every chunk that has a part of one item.
void cache_items(Object& dataset, const Chunks& chunks, StoredArray& array, const ReadOptions& options) {
  const Checker check = dataset.check;
  const auto dimensions = dimensions_of(check, dataset.handle);
  const std::vector<Index>& chunk = chunks.sides;
  const bool slowest = counts_last(array.info, options.hints) == (array.order == Order::column_major);
  const std::size_t count_axis = slowest ? 0 : chunk.size() - 1;
  auto layer = static_cast<double>(array.element.size);
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
    const Index side = chunk[axis];
    layer *= static_cast<double>(axis == count_axis ? side : round_up(dimensions[axis], side));
  }
  const bool fits = layer <= static_cast<double>(most_cached(options));
  if (!fits && chunks.compressed) {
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
  const auto held = lock_hdf5();
  const Checker& check = dataset.check;
  const Handle type = check.own(H5Dget_type(dataset.handle));
  if (box.empty()) {
    check(H5Dread(dataset.handle, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to));
    return;
  }
  const Selection selection(check, dataset.handle, box);
  check(H5Dread(dataset.handle, type, selection.in_memory, selection.in_file, H5P_DEFAULT, to));
}

Boxes boxes_of(const Object& dataset, Index element_size) {
  return {dimensions_of(dataset.check, dataset.handle), element_size, std::bind_front(fetch_box, dataset)};
}

Packing packing_of(const Object& dataset, Element element) {
  const Checker& check = dataset.check;
  // A NetCDF-4 variable has its mark of unwritten parts as HDF5's fill value, which is otherwise a value like any.
  std::optional<double> unwritten;
  if (dataset.has_attribute("_Netcdf4Coordinates") && element.kind != 'c') {
    const Handle creation = check.own(H5Dget_create_plist(dataset.handle));
    H5D_fill_value_t state{};
    check(H5Pfill_value_defined(creation, &state));
    if (state == H5D_FILL_VALUE_USER_DEFINED)
      check(H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &unwritten.emplace()));
  }
  return {dataset.name(), element, [&](const char* name) { return read_attribute(check, dataset.handle, name); },
          unwritten};
}

bool Object::is_octave_value() const {
  if (!location.ends_with("/value")) return false;
  const std::string group = location.substr(0, location.rfind('/') + 1);
  return check(H5Aexists_by_name(file, group.c_str(), "OCTAVE_NEW_FORMAT", H5P_DEFAULT)) > 0;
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

StoredArray open_dataset_array(Object dataset, Element element, std::vector<std::string> labels, Reading reading,
                               const ReadOptions& options) {
  const Checker check = dataset.check;
  const bool matlab = dataset.by_columns();
  auto dimensions = dimensions_of(check, dataset.handle);
  if (matlab) std::ranges::reverse(dimensions);
  const Order order = matlab ? Order::column_major : Order::row_major;
  StoredArray array{describe_array(dataset.name(), matlab ? "mat" : "hdf5", dimensions, element, order), element,
                    order};
  if (!dimensions.empty() && std::ssize(labels) == dimensions.front()) array.info.row_labels = std::move(labels);

  const Handle creation = check.own(H5Dget_create_plist(dataset.handle));
  array.bytes = bytes_in_place(dataset, creation, count_entries(dataset.name(), dimensions) * element.size);
  const Chunks chunks = chunks_of(check, creation, dimensions.size());
  if (!array.bytes && reading == Reading::any_order) {
    array.bytes = decoded_bytes(boxes_of(dataset, element.size), chunks, options, array.info);
  } else if (!array.bytes) {
    if (!chunks.sides.empty()) cache_items(dataset, chunks, array, options);
    array.bytes = fetched_bytes(boxes_of(dataset, element.size));
  }
  return packing_of(dataset, element).unpack(std::move(array));
}

}  // namespace eigenstream::hdf5
