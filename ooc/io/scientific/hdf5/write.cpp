// Writes contiguous datasets, slab by slab, as h5py or MATLAB expects them.
#include <fmt/core.h>

#include "ooc/io/file.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"
#include "ooc/io/scientific/hdf5/library.hpp"
#include "ooc/io/slabs.hpp"

namespace eigenstream {
namespace {

using hdf5::Checker;
using hdf5::Handle;

Handle type_of(const Checker& check, ScalarType type, bool matlab) {
  const hid_t real = is_single(type) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
  if (!is_complex_type(type)) return check.own(H5Tcopy(real));
  Handle pair = check.own(H5Tcreate(H5T_COMPOUND, size_of(type)));
  check(H5Tinsert(pair, matlab ? "real" : "r", 0, real));
  check(H5Tinsert(pair, matlab ? "imag" : "i", size_of(type) / 2, real));
  return pair;
}

Handle create_dataset(const Checker& check, hid_t file, const char* name, hid_t type, std::vector<hsize_t> lengths) {
  const Handle space = check.own(H5Screate_simple(narrow(lengths.size()), lengths.data(), nullptr));
  return check.own(H5Dcreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

/// The lock is free while the source is read, as it may be an HDF5 file too.
Handle write_array(const Checker& check, hid_t file, const NamedArray& array, bool matlab, WriteOptions options) {
  const MatrixInfo& info = array.source->info();
  auto held = lock_hdf5();
  const Handle type = type_of(check, array.type, matlab);
  std::vector lengths{narrow<hsize_t>(info.rows), narrow<hsize_t>(info.cols)};
  if (matlab) std::swap(lengths[0], lengths[1]);
  if (!array.shape.empty()) lengths.assign(array.shape.begin(), array.shape.end());
  Handle dataset =
      create_dataset(check, file, array.name.c_str(), array.as_int8 ? H5T_NATIVE_INT8 : hid_t{type}, lengths);
  held.unlock();

  options.type = array.type;
  for_each_slab(*array.source, matlab ? Order::column_major : Order::row_major, options,
                [&](Index first, AnyView slab) {
                  const auto writing = lock_hdf5();
                  std::vector<Range> box{{first, first + slab.cols}};
                  for (const hsize_t length : std::span(lengths).subspan(1)) box.push_back({0, narrow<Index>(length)});
                  const hdf5::Selection selection(check, dataset, box);
                  check(H5Dwrite(dataset, type, selection.in_memory, selection.in_file, H5P_DEFAULT, slab.data));
                });
  return dataset;
}

Handle create_file(const Checker& check, const std::filesystem::path& path, hsize_t user_block) {
  const auto held = lock_hdf5();
  const Handle creation = check.own(H5Pcreate(H5P_FILE_CREATE));
  check(H5Pset_userblock(creation, user_block));
  return check.own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, hdf5::file_access(check)));
}

}  // namespace

void write_hdf5(const std::filesystem::path& path, const std::vector<NamedArray>& arrays,
                const std::vector<std::string>& labels, const WriteOptions& options) {
  const Checker check{"write " + path.string(), ExitCode::machine};
  const Handle file = create_file(check, path, 0);
  // Closing a dataset writes what it has buffered and has no way to fail, so they stay open until the flush.
  std::vector<Handle> datasets;
  for (const NamedArray& array : arrays) datasets.push_back(write_array(check, file, array, false, options));
  const auto held = lock_hdf5();
  if (!labels.empty()) {
    std::vector<const char*> strings;
    for (const std::string& label : labels) strings.push_back(label.c_str());
    const Handle type = hdf5::string_type(check);
    datasets.push_back(create_dataset(check, file, hdf5::labels_name, type, {labels.size()}));
    check(H5Dwrite(datasets.back(), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, strings.data()));
  }
  check(H5Fflush(file, H5F_SCOPE_LOCAL));
}

void write_mat(const std::filesystem::path& path, const NamedArray& array, const WriteOptions& options) {
  const Checker check{"write " + path.string(), ExitCode::machine};
  const Handle file = create_file(check, path, 512);
  const Handle dataset = write_array(check, file, array, true, options);
  const auto held = lock_hdf5();
  const std::string_view class_name = is_single(array.type) ? "single" : "double";
  const Handle type = check.own(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, class_name.size()));
  const Handle attribute =
      check.own(H5Acreate2(dataset, "MATLAB_class", type, check.own(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute, type, class_name.data()));
  check(H5Fflush(file, H5F_SCOPE_LOCAL));

  // 116 characters of text, 8 unused bytes, the version 0x0200, and "IM" for little-endian.
  const std::string header = fmt::format(
      "{:<116}{}\x02IM", "MATLAB 7.3 MAT-file, Created by: eigenstream, HDF5 schema 1.00 .", std::string(9, '\0'));
  File(path, File::Mode::update).write(0, std::as_bytes(std::span(header)));
}

}  // namespace eigenstream
