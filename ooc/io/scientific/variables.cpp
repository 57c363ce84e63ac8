#include "ooc/io/scientific/variables.hpp"

#include <fmt/core.h>

#include "ooc/io/scientific/hdf5/hdf5.hpp"

namespace eigenstream {
namespace {

/// The header ends in the version, 0x0100, and a mark of the byte order.
bool is_mat5(const File& file) {
  using namespace std::string_view_literals;
  const std::string ending = file.read_text(124, 4);
  return ending == "\0\1IM"sv || ending == "\1\0MI"sv;
}

Variable open_by_library(InputName name, Format format, const ReadOptions& options, bool as_array) {
  if (name.dataset.empty()) name.dataset = options.hints.variable;
  if (!name.dataset.empty() && !name.dataset.starts_with('/')) name.dataset.insert(name.dataset.begin(), '/');
  if (format == Format::hdf5 || (format == Format::mat && !is_mat5(File(name.file, File::Mode::read))))
    return open_hdf5(name.file, name.dataset, options, as_array);
  if constexpr (EIGENSTREAM_HAS_NETCDF) {
    if (format == Format::netcdf) return open_netcdf(name.file, name.dataset, options);
  }
  if constexpr (EIGENSTREAM_HAS_MATIO) {
    if (format == Format::mat) return open_mat5(name.file, name.dataset, options);
  }
  if constexpr (EIGENSTREAM_HAS_LIBZIP) {
    if (format == Format::npz) return open_npz(name.file, name.dataset, options);
  }
  const auto missing = [&](const char* what, const char* package) {
    return usage_error(fmt::format("{} is {}, which this build cannot read", name.file.string(), what),
                       fmt::format("install {} and build again", package));
  };
  if (format == Format::netcdf) throw missing("a NetCDF file", "libnetcdf-dev");
  if (format == Format::mat) throw missing("a MAT file of version 5 to 7", "libmatio-dev");
  throw missing("a zip archive, such as a .npz file", "libzip-dev");
}

}  // namespace

std::optional<Format> variables_format(const File& file) {
  const std::string magic = file.read_text(0, 4);
  if (magic == "CDF\x01" || magic == "CDF\x02" || magic == "CDF\x05") return Format::netcdf;
  if (magic == "PK\x03\x04") return Format::npz;
  if (magic == "MATL" && is_mat5(file)) return Format::mat;
  return std::nullopt;
}

std::unique_ptr<Source> open_variable(const InputName& input, Format format, const ReadOptions& options) {
  Variable variable = open_by_library(input, format, options, false);
  if (auto* array = std::get_if<StoredArray>(&variable)) return as_matrix(std::move(*array), options.hints.flatten);
  return std::get<std::unique_ptr<Source>>(std::move(variable));
}

std::optional<StoredArray> open_variable_array(const InputName& input, Format format, const ReadOptions& options) {
  Variable variable = open_by_library(input, format, options, true);
  if (auto* array = std::get_if<StoredArray>(&variable)) return std::move(*array);
  return std::nullopt;
}

}  // namespace eigenstream
