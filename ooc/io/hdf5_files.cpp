#include "ooc/io/hdf5_files.hpp"

#include <array>
#include <climits>
#include <cstdlib>
#include <set>

#include "ooc/io/input_files.hpp"
#include "ooc/io/words.hpp"

namespace eigenstream::hdf5 {
namespace {

namespace fs = std::filesystem;

using StoredName = std::array<char, PATH_MAX>;

/// In the name of a virtual dataset's source, %b stands for the number of a block and %% for a percent sign.
std::string name_of_block(std::string_view pattern, Index block) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool escaped = pattern[i] == '%' && i + 1 < pattern.size();
    if (escaped) ++i;
    name += escaped && pattern[i] == 'b' ? std::to_string(block) : std::string(1, pattern[i]);
  }
  return name;
}

/// The directories in a variable of the environment, where ${ORIGIN} is that of the file that refers to another.
std::vector<fs::path> prefixes_in(const char* variable, const fs::path& holder) {
  constexpr std::string_view origin = "${ORIGIN}";
  std::vector<fs::path> prefixes;
  const char* list = std::getenv(variable);
  if (list == nullptr) return prefixes;
  for (const std::string_view prefix : split_at(list, ':')) {
    prefixes.emplace_back(prefix.starts_with(origin)
                              ? fs::absolute(holder).parent_path().concat(prefix.substr(origin.size()))
                              : fs::path(prefix));
  }
  return prefixes;
}

/// The library searches in this order.
std::optional<fs::path> find_source(const fs::path& holder, fs::path name) {
  if (name == ".") return holder;
  if (name.is_absolute()) {
    if (stamp_of(name)) return name;
    name = name.filename();
  }
  std::vector<fs::path> places = prefixes_in("HDF5_VDS_PREFIX", holder);
  places.insert(places.end(), {holder.parent_path(), fs::path(), fs::weakly_canonical(holder).parent_path()});
  for (const fs::path& place : places) {
    if (stamp_of(place / name)) return place / name;
  }
  return std::nullopt;
}

class FileFinder {
 public:
  explicit FileFinder(const Checker& check) : check_(check) {}

  void visit(hid_t object) {
    StoredName name{};
    check_(H5Fget_name(object, name.data(), name.size()));
    const fs::path holder = name.data();
    note_input_file(holder);
    if (H5Iget_type(object) != H5I_DATASET) return;

    const Handle creation = check_.own(H5Dget_create_plist(object));
    for (int k = 0; k < check_(H5Pget_external_count(creation)); ++k) {
      name = {};
      check_(H5Pget_external(creation, k, name.size() - 1, name.data(), nullptr, nullptr));
      const auto prefixes = prefixes_in("HDF5_EXTFILE_PREFIX", holder);
      note_input_file((prefixes.empty() ? fs::path() : prefixes.front()) / name.data());
    }
    if (check_(H5Pget_layout(creation)) != H5D_VIRTUAL) return;
    std::size_t sources = 0;
    check_(H5Pget_virtual_count(creation, &sources));
    for (std::size_t k = 0; k < sources; ++k) {
      StoredName location{};
      check_(H5Pget_virtual_filename(creation, k, name.data(), name.size()));
      check_(H5Pget_virtual_dsetname(creation, k, location.data(), location.size()));
      Index block = 0;
      while (visit_source(holder, name_of_block(name.data(), block), name_of_block(location.data(), block))) ++block;
    }
  }

 private:
  /// False for one that is missing, or was visited before.
  bool visit_source(const fs::path& holder, const std::string& name, const std::string& location) {
    const auto path = find_source(holder, name);
    if (!path || !visited_.emplace(fs::canonical(*path), location).second) return false;
    note_input_file(*path);
    const Handle file = check_.own(H5Fopen(path->c_str(), H5F_ACC_RDONLY, file_access(check_)));
    if (H5Oexists_by_name(file, location.c_str(), H5P_DEFAULT) <= 0) return false;
    visit(check_.own(H5Oopen(file, location.c_str(), H5P_DEFAULT)));
    return true;
  }

  const Checker& check_;
  std::set<std::pair<fs::path, std::string>> visited_;
};

}  // namespace

void note_files_of(const Checker& check, hid_t object) { FileFinder(check).visit(object); }

}  // namespace eigenstream::hdf5
