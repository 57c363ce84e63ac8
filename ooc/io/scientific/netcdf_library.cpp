#include "ooc/io/scientific/netcdf_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cstring>

#include "ooc/core/error.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream::netcdf {
namespace {

/// The least size of a classic file, by the format's grammar: everything in it is padded to four bytes.
class ClassicSize {
 public:
  ClassicSize(const OpenFile& file, int format)
      : file_(file), count_(format == NC_FORMAT_CDF5 ? 8 : 4), address_(format == NC_FORMAT_CLASSIC ? 4 : 8) {}

  double bytes() {
    int dimension_count = 0;
    int variable_count = 0;
    int attribute_count = 0;
    int unlimited = -1;
    file_.check(nc().inq(file_.id(), &dimension_count, &variable_count, &attribute_count, &unlimited));
    Index header = 4 + count_ + 2 * (4 + count_) + attribute_bytes(NC_GLOBAL, attribute_count);
    std::vector<std::size_t> lengths(dimension_count);
    for (int dimension = 0; dimension < dimension_count; ++dimension) {
      file_.check(nc().inq_dim(file_.id(), dimension, name_.data(), &lengths[dimension]));
      header += name_bytes() + count_;
    }

    double fixed = 0;
    std::vector<double> in_record;
    for (int variable = 0; variable < variable_count; ++variable) {
      nc_type type = NC_NAT;
      int rank = 0;
      std::array<int, NC_MAX_VAR_DIMS> axes{};
      file_.check(nc().inq_var(file_.id(), variable, name_.data(), &type, &rank, axes.data(), &attribute_count));
      header += name_bytes() + count_ * (rank + 2) + 4 + address_;
      header += attribute_bytes(variable, attribute_count);
      auto size = static_cast<double>(type_bytes(type));
      for (const int axis : std::span(axes).first(rank)) {
        if (axis != unlimited) size *= static_cast<double>(lengths.at(axis));
      }
      if (rank > 0 && axes.front() == unlimited) {
        in_record.push_back(size);
      } else {
        fixed += padded(size);
      }
    }
    double record = 0;
    for (const double size : in_record) record += in_record.size() == 1 ? size : padded(size);
    const auto records = static_cast<double>(unlimited < 0 ? 0 : lengths.at(unlimited));
    constexpr double last_padding = 3;
    return static_cast<double>(header) + fixed + records * record - last_padding;
  }

 private:
  static double padded(double bytes) { return 4 * std::ceil(bytes / 4); }

  Index name_bytes() const { return count_ + round_up(narrow<Index>(std::strlen(name_.data())), 4); }

  Index type_bytes(nc_type type) const {
    std::size_t size = 0;
    file_.check(nc().inq_type(file_.id(), type, nullptr, &size));
    return narrow<Index>(size);
  }

  Index attribute_bytes(int variable, int count) {
    Index bytes = 4 + count_;
    for (int attribute = 0; attribute < count; ++attribute) {
      nc_type type = NC_NAT;
      std::size_t length = 0;
      file_.check(nc().inq_attname(file_.id(), variable, attribute, name_.data()));
      file_.check(nc().inq_att(file_.id(), variable, name_.data(), &type, &length));
      bytes += name_bytes() + 4 + count_ + round_up(narrow<Index>(length) * type_bytes(type), 4);
    }
    return bytes;
  }

  const OpenFile& file_;
  Index count_;
  Index address_;
  std::array<char, NC_MAX_NAME + 1> name_{};
};

}  // namespace

void* find_function(const char* name) {
  // Where the build found it or, on another machine, wherever the loader does.
  static void* const library = [] {
    const std::filesystem::path built_with = EIGENSTREAM_NETCDF_LIBRARY;
    void* const there = dlopen(built_with.c_str(), RTLD_LAZY);
    return there != nullptr ? there : dlopen(built_with.filename().c_str(), RTLD_LAZY);
  }();
  if (void* const function = library != nullptr ? dlsym(library, name) : nullptr) return function;
  throw usage_error(fmt::format("NetCDF files are read by {}, which cannot be loaded", EIGENSTREAM_NETCDF_LIBRARY),
                    "install netCDF-C, or read a NetCDF-4 file with --input-format hdf5");
}

const Library& nc() {
  static const Library library;
  return library;
}

OpenFile::OpenFile(const std::filesystem::path& path) : path_(path) {
  const File readable(path, File::Mode::read);
  const auto held = lock_hdf5();
  // The library fetches whatever looks like a URL, which a canonical path never does.
  check(nc().open(std::filesystem::canonical(path).c_str(), NC_NOWRITE, &id_));
}

OpenFile::~OpenFile() {
  const auto held = lock_hdf5();
  nc().close(id_);  // nothing was written, so nothing can be lost
}

void OpenFile::check(int status) const {
  if (status == NC_NOERR) return;
  const bool filter = status == NC_ENOFILTER || status == NC_EFILTER;
  throw usage_error(fmt::format("cannot read {}: {}", path_.string(), nc().strerror(status)),
                    filter ? "set HDF5_PLUGIN_PATH to the filter's plugin, or rewrite the file with no filter but gzip"
                           : "copy or save the file again");
}

void OpenFile::require_whole() const {
  int format = 0;
  check(nc().inq_format(id_, &format));
  if (format == NC_FORMAT_NETCDF4 || format == NC_FORMAT_NETCDF4_CLASSIC) return;
  const double needed = ClassicSize(*this, format).bytes();
  const Index held = File(path_, File::Mode::read).size();
  if (static_cast<double>(held) >= needed) return;
  throw usage_error(
      fmt::format("{} is truncated: its variables take {:.0f} bytes, and it holds {}", path_.string(), needed, held),
      "copy or save the file again");
}

}  // namespace eigenstream::netcdf
