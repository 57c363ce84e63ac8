// One matrix or array in an open HDF5 file: contiguous, chunked, or sparse as MATLAB keeps it.
#pragma once

#include <filesystem>

#include "ooc/io/array.hpp"
#include "ooc/io/hdf5_library.hpp"

namespace eigenstream::hdf5 {

struct Object {
  Checker check;
  std::filesystem::path path;
  Handle file;
  std::string location;  ///< in the file
  Handle handle;

  std::string name() const { return path.string() + ':' + location; }
  bool has_attribute(const char* attribute) const { return check(H5Aexists(handle, attribute)) > 0; }
};

/// `box` has a range for each dimension.
void fetch_box(const Object& dataset, const std::vector<Range>& box, std::byte* to);

/// They are read in whole elements, by one thread at a time.
std::unique_ptr<Bytes> bytes_by_library(Object dataset, Index element_size);

/// The limit on a dataset's cache of chunks.
inline Index most_cached(const ReadOptions& options) { return std::max(options.host_bytes / 2, 4 * mebibyte); }

// The rest are called with the lock held.

/// Null unless the dataset's `count` bytes are one run of a file. Throws a usage error if they are not all there.
std::unique_ptr<Bytes> bytes_in_place(const Object& dataset, hid_t creation, Index count);

/// Opens the dataset again with a cache of at least `needed` bytes, or with none for 0, and returns its size.
Index set_cache(Object& dataset, Index needed, const ReadOptions& options);

StoredArray open_dataset_array(Object dataset, Element element, std::vector<std::string> labels,
                               const ReadOptions& options);

std::unique_ptr<Source> open_dataset(Object dataset, Element element, std::vector<std::string> labels,
                                     const ReadOptions& options);

/// A group of compressed columns: "jc" has their starts, and "ir" and "data" the rows and values.
std::unique_ptr<Source> open_sparse(const Object& group, const ReadOptions& options);

}  // namespace eigenstream::hdf5
