// The formats that hold several arrays by name, each of which is read through its own library.
#pragma once

#include "ooc/core/error.hpp"
#include "ooc/io/scientific/arrays/names.hpp"

namespace eigenstream {

constexpr bool holds_variables(Format format) {
  return format == Format::hdf5 || format == Format::mat || format == Format::netcdf || format == Format::npz;
}

/// Which of them a file's first bytes show, but for HDF5.
std::optional<Format> variables_format(const File& file);

/// Both throw a usage error in a build without the format's library.
std::unique_ptr<Source> open_variable(const InputName& input, Format format, const ReadOptions& options);
/// Empty for a sparse variable.
std::optional<StoredArray> open_variable_array(const InputName& input, Format format, const ReadOptions& options);

// The rest is for the formats' readers. A `name` is empty, or begins with a slash.

StoredArray open_netcdf(const std::filesystem::path& path, const std::string& name, const ReadOptions& options);
Variable open_mat5(const std::filesystem::path& path, const std::string& name, const ReadOptions& options);
Variable open_npz(const std::filesystem::path& path, const std::string& name, const ReadOptions& options);

}  // namespace eigenstream
