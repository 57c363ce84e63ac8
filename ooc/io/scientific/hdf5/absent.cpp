// Takes the place of the HDF5 formats in a build without the library.
#include "ooc/core/error.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"

namespace eigenstream {

std::unique_lock<std::recursive_mutex> lock_hdf5() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

void skip_hdf5_cleanup() {}

bool is_netcdf4(const std::filesystem::path& /*path*/) { return false; }

void require_hdf5() {
  throw usage_error("this build cannot read or write HDF5 and MAT 7.3 files", "install libhdf5-dev and build again");
}

Variable open_hdf5(const std::filesystem::path& /*path*/, const std::string& /*dataset*/,
                   const ReadOptions& /*options*/, bool /*as_array*/) {
  require_hdf5();
  return {};
}

void write_hdf5(const std::filesystem::path& /*path*/, const std::vector<NamedArray>& /*arrays*/,
                const std::vector<std::string>& /*labels*/, const WriteOptions& /*options*/) {
  require_hdf5();
}

void write_mat(const std::filesystem::path& /*path*/, const NamedArray& /*array*/, const WriteOptions& /*options*/) {
  require_hdf5();
}

}  // namespace eigenstream
