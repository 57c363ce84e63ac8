// Finds the matrix that the user means among the objects of an HDF5 file.
#include <fmt/core.h>

#include "ooc/core/words.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/scientific/arrays/names.hpp"
#include "ooc/io/scientific/hdf5/dataset.hpp"
#include "ooc/io/scientific/hdf5/files.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"

namespace eigenstream {
namespace {

using hdf5::Checker;
using hdf5::Handle;
using hdf5::Object;

Object open_object(Object root, const std::string& location) {
  root.location = location.starts_with('/') ? location : '/' + location;
  root.handle = root.check.own(H5Oopen(root.file, root.location.c_str(), H5P_DEFAULT));
  return root;
}

/// Such as "matrix", "sparse complex matrix" or "string". Empty unless the object is one of Octave's values.
std::string octave_type(const Object& object) {
  if (!object.is_octave_value()) return {};
  const Checker& check = object.check;
  const Handle dataset = open_object(object, object.location.substr(0, object.location.rfind('/')) + "/type").handle;
  const Handle type = check.own(H5Dget_type(dataset));
  constexpr std::size_t longest_name = 64;
  std::string name(std::min(H5Tget_size(type), longest_name), '\0');
  if (H5Tget_class(type) != H5T_STRING || check(H5Tis_variable_str(type)) > 0 || name.size() == longest_name ||
      !hdf5::dimensions_of(check, dataset).empty()) {
    return {};
  }
  check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, name.data()));
  return name;
}

bool is_sparse(const Object& object) {
  return H5Iget_type(object.handle) == H5I_GROUP &&
         (object.has_attribute("MATLAB_sparse") || octave_type(object).starts_with("sparse"));
}

/// MATLAB and Octave store characters, empty arrays and references to objects as integers.
bool only_looks_numeric(const Object& dataset) {
  for (const char* mark : {"MATLAB_empty", "MATLAB_object_decode", "OCTAVE_EMPTY_MATRIX"}) {
    if (dataset.has_attribute(mark)) return true;
  }
  const auto matlab_class = hdf5::read_attribute(dataset.check, dataset.handle, "MATLAB_class");
  return (matlab_class && matlab_class->text == "char") || octave_type(dataset).find("string") != std::string::npos;
}

std::optional<Element> element_of(const Object& object) {
  if (H5Iget_type(object.handle) != H5I_DATASET || only_looks_numeric(object)) return std::nullopt;
  return hdf5::element_of(object.check, object.check.own(H5Dget_type(object.handle)));
}

VariableNames list_candidates(const Object& root) {
  std::vector<std::string> links;
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* names) -> herr_t {
    // MATLAB keeps the contents of cells and objects under "#refs#" and "#subsystem#".
    if (link->type == H5L_TYPE_HARD && *name != '#') static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  };
  root.check(H5Lvisit(root.file, H5_INDEX_NAME, H5_ITER_INC, collect, &links));

  VariableNames names(root.path);
  std::string sparse_group = "none";
  for (const std::string& link : links) {
    const Object object = open_object(root, link);
    if (is_sparse(object)) {
      names.add(object.location, {2, 2});
      sparse_group = object.location + '/';
    } else if (!object.location.starts_with(sparse_group) && element_of(object)) {
      names.add(object.location, hdf5::dimensions_of(root.check, object.handle));
    }
  }
  return names;
}

/// As write_hdf5 leaves them. Each string takes some bytes of the file, which bounds their number.
std::vector<std::string> read_labels(const Object& root) {
  const Checker& check = root.check;
  if (check(H5Lexists(root.file, hdf5::labels_name, H5P_DEFAULT)) == 0) return {};
  const Handle dataset = open_object(root, hdf5::labels_name).handle;
  if (H5Iget_type(dataset) != H5I_DATASET) return {};
  const Handle type = check.own(H5Dget_type(dataset));
  const auto dimensions = hdf5::dimensions_of(check, dataset);
  const Index file_size = File(root.path, File::Mode::read).size();
  if (dimensions.size() != 1 || dimensions.front() > file_size / 8 || H5Tis_variable_str(type) <= 0) return {};
  std::vector<char*> strings(dimensions.front());
  check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, strings.data()));
  std::vector<std::string> labels;
  for (char* string : strings) {
    labels.emplace_back(string == nullptr ? "" : string);
    check(H5free_memory(string));
  }
  return labels;
}

Object open_root(const std::filesystem::path& path) {
  const File readable(path, File::Mode::read);
  const Checker check{"read " + path.string(), ExitCode::usage};
  return {check, path, check.own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, hdf5::file_access(check)))};
}

Object find_object(const std::filesystem::path& path, const std::string& dataset) {
  const Object root = open_root(path);
  if (!dataset.empty() && H5Oexists_by_name(root.file, dataset.c_str(), H5P_DEFAULT) <= 0) {
    throw usage_error(fmt::format("{} has no dataset {}", path.string(), quote(dataset)),
                      list_candidates(root).offer());
  }
  Object object = open_object(root, dataset.empty() ? list_candidates(root).choose({}) : dataset);
  if (object.has_attribute("OCTAVE_NEW_FORMAT")) object = open_object(root, object.location + "/value");
  hdf5::note_files_of(root.check, object.handle);
  return object;
}

Element required_element(const Object& object) {
  if (const auto element = element_of(object)) return *element;
  throw usage_error(object.name() + " is not a matrix of numbers", list_candidates(object).offer());
}

}  // namespace

bool is_netcdf4(const std::filesystem::path& path) {
  // Files from before 2016 have no mark.
  if (path.extension() == ".nc" || path.extension() == ".nc4") return true;
  const auto held = lock_hdf5();
  const Object root = open_object(open_root(path), "/");
  return root.has_attribute("_NCProperties") || root.has_attribute("_nc3_strict");
}

Variable open_hdf5(const std::filesystem::path& path, const std::string& dataset, const ReadOptions& options,
                   bool as_array) {
  const auto held = lock_hdf5();
  Object object = find_object(path, dataset);
  if (is_sparse(object)) return hdf5::open_sparse(object, options);
  const Element element = required_element(object);
  auto labels = read_labels(object);
  if (!as_array) return hdf5::open_dataset(std::move(object), element, std::move(labels), options);
  const auto reading = options.hints.snapshot_axis ? hdf5::Reading::any_order : hdf5::Reading::item_by_item;
  return hdf5::open_dataset_array(std::move(object), element, std::move(labels), reading, options);
}

}  // namespace eigenstream
