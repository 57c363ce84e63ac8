// One matrix or array in an open HDF5 file: contiguous, chunked, or sparse as MATLAB keeps it.
#pragma once

#include <filesystem>

#include "ooc/io/scientific/arrays/boxes.hpp"
#include "ooc/io/scientific/hdf5/library.hpp"

namespace eigenstream::hdf5 {

struct Object {
  Checker check;
  std::filesystem::path path;
  Handle file;
  std::string location;  ///< in the file
  Handle handle;

  std::string name() const { return path.string() + ':' + location; }
  bool has_attribute(const char* attribute) const { return check(H5Aexists(handle, attribute)) > 0; }

  /// Octave keeps a variable as a group, with the name of its "type" and its "value".
  bool is_octave_value() const;

  /// MATLAB and Octave store an array by columns, and so list its dimensions in reverse.
  bool by_columns() const { return has_attribute("MATLAB_class") || is_octave_value(); }
};

/// `box` has a range for each dimension.
void fetch_box(const Object& dataset, const std::vector<Range>& box, std::byte* to);

// The rest are called with the lock held.

Boxes boxes_of(const Object& dataset, Index element_size);

/// What its attributes say, by NetCDF's conventions.
Packing packing_of(const Object& dataset, Element element);

/// Null unless the dataset's `count` bytes are one run of a file. Throws a usage error if they are not all there.
std::unique_ptr<Bytes> bytes_in_place(const Object& dataset, hid_t creation, Index count);

/// Opens the dataset again with a cache of at least `needed` bytes, or with none for 0, and returns its size.
Index set_cache(Object& dataset, Index needed, const ReadOptions& options);

/// A stack is read item by item, for which a cache of chunks is enough. Any other order needs a spool.
enum class Reading : std::uint8_t { item_by_item, any_order };

StoredArray open_dataset_array(Object dataset, Element element, std::vector<std::string> labels, Reading reading,
                               const ReadOptions& options);

std::unique_ptr<Source> open_dataset(Object dataset, Element element, std::vector<std::string> labels,
                                     const ReadOptions& options);

/// A group of compressed columns, as MATLAB or Octave writes it.
std::unique_ptr<Source> open_sparse(const Object& group, const ReadOptions& options);

}  // namespace eigenstream::hdf5
