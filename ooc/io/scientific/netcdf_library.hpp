// netCDF-C, loaded at its first use: with curl, libxml2 and ICU behind it, it would slow the start of every run.
#pragma once

#include <netcdf.h>
#include <netcdf_filter.h>

#include <filesystem>
#include <string>

namespace eigenstream::netcdf {

/// Throws a usage error if the library is not installed.
void* find_function(const char* name);

struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define EIGENSTREAM_NETCDF(name) \
  decltype(&nc_##name) name = reinterpret_cast<decltype(&nc_##name)>(find_function("nc_" #name))
  EIGENSTREAM_NETCDF(open);
  EIGENSTREAM_NETCDF(close);
  EIGENSTREAM_NETCDF(strerror);
  EIGENSTREAM_NETCDF(inq);
  EIGENSTREAM_NETCDF(inq_format);
  EIGENSTREAM_NETCDF(inq_grps);
  EIGENSTREAM_NETCDF(inq_grpname);
  EIGENSTREAM_NETCDF(inq_dim);
  EIGENSTREAM_NETCDF(inq_type);
  EIGENSTREAM_NETCDF(inq_var);
  EIGENSTREAM_NETCDF(inq_var_chunking);
  EIGENSTREAM_NETCDF(inq_var_fill);
  EIGENSTREAM_NETCDF(inq_var_filter_ids);
  EIGENSTREAM_NETCDF(set_var_chunk_cache);
  EIGENSTREAM_NETCDF(inq_att);
  EIGENSTREAM_NETCDF(inq_attname);
  EIGENSTREAM_NETCDF(get_att);
  EIGENSTREAM_NETCDF(get_att_double);
  EIGENSTREAM_NETCDF(free_string);
  EIGENSTREAM_NETCDF(get_vara);
#undef EIGENSTREAM_NETCDF
};

/// Its functions are called under lock_hdf5(): it is not thread-safe, and itself calls HDF5.
const Library& nc();

/// An open local file.
class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  int id() const { return id_; }

  /// Turns a status into a usage error with the library's reason.
  void check(int status) const;

  /// Throws a usage error for a classic file that is shorter than its variables, whose end the library makes up.
  void require_whole() const;

 private:
  std::filesystem::path path_;
  int id_ = -1;
};

}  // namespace eigenstream::netcdf
