// Finds the matrix that the user means among the objects of an HDF5 file.
#include <fmt/core.h>

#include "ooc/io/file.hpp"
#include "ooc/io/hdf5.hpp"
#include "ooc/io/hdf5_dataset.hpp"
#include "ooc/io/words.hpp"

namespace eigenstream {
namespace {

using hdf5::Checker;
using hdf5::Handle;
using hdf5::Object;

bool is_sparse(const Object& object) {
  return H5Iget_type(object.handle) == H5I_GROUP && object.has_attribute("MATLAB_sparse");
}

/// MATLAB stores characters, empty arrays and references to objects as integers.
bool only_looks_numeric(const Object& dataset) {
  if (dataset.has_attribute("MATLAB_empty") || dataset.has_attribute("MATLAB_object_decode")) return true;
  if (!dataset.has_attribute("MATLAB_class")) return false;
  const Checker& check = dataset.check;
  const Handle attribute = check.own(H5Aopen(dataset.handle, "MATLAB_class", H5P_DEFAULT));
  constexpr std::size_t longest_name = 64;
  const hsize_t size = H5Aget_storage_size(attribute);
  const Handle type = check.own(H5Aget_type(attribute));
  if (size > longest_name || H5Tget_class(type) != H5T_STRING || check(H5Tis_variable_str(type)) > 0) return false;
  std::string name(size, '\0');
  check(H5Aread(attribute, type, name.data()));
  return name.starts_with("char");
}

std::optional<Element> element_of(const Object& object) {
  if (H5Iget_type(object.handle) != H5I_DATASET || only_looks_numeric(object)) return std::nullopt;
  return hdf5::element_of(object.check, object.check.own(H5Dget_type(object.handle)));
}

Object open_object(Object root, const std::string& location) {
  root.location = location.starts_with('/') ? location : '/' + location;
  root.handle = root.check.own(H5Oopen(root.file, root.location.c_str(), H5P_DEFAULT));
  return root;
}

/// The matrices in the file or, if there are none, its vectors and scalars.
std::vector<std::string> list_candidates(const Object& root) {
  std::vector<std::string> links;
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* names) -> herr_t {
    // MATLAB keeps the contents of cells and objects under "#refs#" and "#subsystem#".
    if (link->type == H5L_TYPE_HARD && *name != '#') static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    return 0;
  };
  root.check(H5Lvisit(root.file, H5_INDEX_NAME, H5_ITER_INC, collect, &links));

  std::vector<std::string> matrices;
  std::vector<std::string> others;
  for (const std::string& link : links) {
    const Object object = open_object(root, link);
    if (is_sparse(object)) matrices.push_back(object.location);
    if (!element_of(object)) continue;
    const auto dimensions = hdf5::dimensions_of(root.check, object.handle);
    const bool is_matrix = dimensions.size() >= 2 && std::ranges::max(dimensions) > 1;
    (is_matrix ? matrices : others).push_back(object.location);
  }
  return matrices.empty() ? others : matrices;
}

std::string offer(const Object& root, const std::vector<std::string>& candidates) {
  if (candidates.empty()) return "it holds no array of floats, complex numbers or integers";
  constexpr std::size_t most_listed = 20;
  std::string fix = fmt::format("write {}:/NAME with one of", root.path.string());
  for (std::size_t k = 0; k < std::min(candidates.size(), most_listed); ++k) fix += ' ' + quote(candidates[k]);
  return fix + (candidates.size() > most_listed ? " ..." : "");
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

Object find_object(const std::filesystem::path& path, const std::string& dataset) {
  const File readable(path, File::Mode::read);
  const Checker check{"read " + path.string(), ExitCode::usage};
  const Object root{check, path, check.own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, hdf5::file_access(check)))};

  std::string location = dataset;
  if (location.empty()) {
    const auto candidates = list_candidates(root);
    if (candidates.size() != 1) {
      throw usage_error(fmt::format("{} holds {} matrices", path.string(), candidates.size()), offer(root, candidates));
    }
    location = candidates.front();
  } else if (H5Oexists_by_name(root.file, location.c_str(), H5P_DEFAULT) <= 0) {
    throw usage_error(fmt::format("{} has no dataset {}", path.string(), quote(location)),
                      offer(root, list_candidates(root)));
  }
  return open_object(root, location);
}

Element required_element(const Object& object) {
  if (const auto element = element_of(object)) return *element;
  throw usage_error(object.name() + " is not a matrix of numbers", offer(object, list_candidates(object)));
}

}  // namespace

std::unique_ptr<Source> open_hdf5(const std::filesystem::path& path, const std::string& dataset,
                                  const ReadOptions& options) {
  const auto held = hdf5::lock();
  Object object = find_object(path, dataset);
  if (is_sparse(object)) return hdf5::open_sparse(object, options);
  const Element element = required_element(object);
  auto labels = read_labels(object);
  return hdf5::open_dataset(std::move(object), element, std::move(labels), options);
}

std::optional<StoredArray> open_hdf5_array(const std::filesystem::path& path, const std::string& dataset,
                                           const ReadOptions& options) {
  const auto held = hdf5::lock();
  Object object = find_object(path, dataset);
  if (is_sparse(object)) return std::nullopt;
  const Element element = required_element(object);
  auto labels = read_labels(object);
  return hdf5::open_dataset_array(std::move(object), element, std::move(labels), options);
}

}  // namespace eigenstream
