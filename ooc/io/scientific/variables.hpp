// The formats that hold several arrays by name, each of which is read through its own library.
#pragma once

#include <variant>

#include "ooc/core/error.hpp"
#include "ooc/io/input/array.hpp"

namespace eigenstream {

constexpr bool holds_variables(Format format) {
  return format == Format::hdf5 || format == Format::mat || format == Format::netcdf || format == Format::npz;
}

/// Which of them a file's first bytes show, but for HDF5.
std::optional<Format> variables_format(const File& file);

/// Both throw a usage error in a build without the format's library.
std::unique_ptr<Source> open_variable(const std::string& input, Format format, const ReadOptions& options);
/// Empty for a sparse variable.
std::optional<StoredArray> open_variable_array(const std::string& input, Format format, const ReadOptions& options);

// The rest is for the formats' readers.

/// A dense array, or a sparse matrix.
using Variable = std::variant<StoredArray, std::unique_ptr<Source>>;

/// The names of a file's numeric variables, each of which begins with a slash.
class VariableNames {
 public:
  explicit VariableNames(std::filesystem::path path) : path_(std::move(path)) {}

  /// One that is `auxiliary`, such as a grid's coordinates, ranks with the vectors and scalars.
  void add(std::string name, const std::vector<Index>& dimensions, bool auxiliary = false);

  /// `wanted` if it is there. Without one, the only matrix or, if there are none, the only vector or scalar.
  std::string choose(const std::string& wanted) const;

  /// The names, as the fix of an error.
  std::string offer() const;

 private:
  const std::vector<std::string>& likeliest() const { return matrices_.empty() ? others_ : matrices_; }

  std::filesystem::path path_;
  std::vector<std::string> matrices_;
  std::vector<std::string> others_;
};

// A `name` is empty, or begins with a slash.

StoredArray open_netcdf(const std::filesystem::path& path, const std::string& name, const ReadOptions& options);
Variable open_mat5(const std::filesystem::path& path, const std::string& name, const ReadOptions& options);
Variable open_npz(const std::filesystem::path& path, const std::string& name, const ReadOptions& options);

}  // namespace eigenstream
