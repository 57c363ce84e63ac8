// HDF5 files, and MATLAB's version 7.3 files, which are HDF5 with the dimensions reversed.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "ooc/io/scientific/arrays/names.hpp"
#include "ooc/io/slabs.hpp"

namespace eigenstream {

/// Held around every call of the library, or of another that may call it: most builds are not thread-safe.
std::unique_lock<std::recursive_mutex> lock_hdf5();

/// For a program, before any other call. The library's own clean-up at exit crashes on a file that it failed to close,
/// as on a full disk, and every file is closed by then.
void skip_hdf5_cleanup();

/// Whether an HDF5 file is one that netCDF-C, or a library like it, has written.
bool is_netcdf4(const std::filesystem::path& path);

/// Throws a usage error in a build without HDF5, as the functions below then do.
void require_hdf5();

/// An empty `dataset` stands for the only matrix in the file. A dense one is opened as a matrix, unless `as_array`.
Variable open_hdf5(const std::filesystem::path& path, const std::string& dataset, const ReadOptions& options,
                   bool as_array);

struct NamedArray {
  std::string name;
  const Source* source;
  ScalarType type;
  std::vector<Index> shape;  ///< if it is not the source's: each row of that is then one a[i], in C order
  bool as_int8 = false;
};

/// Writes to `path` itself. Labels, if there are any, become the strings "row_labels".
void write_hdf5(const std::filesystem::path& path, const std::vector<NamedArray>& arrays,
                const std::vector<std::string>& labels, const WriteOptions& options);

void write_mat(const std::filesystem::path& path, const NamedArray& array, const WriteOptions& options);

}  // namespace eigenstream
