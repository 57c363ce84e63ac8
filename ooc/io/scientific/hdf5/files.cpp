#include "ooc/io/scientific/hdf5/files.hpp"

#include <fmt/core.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <set>

#include "ooc/core/words.hpp"
#include "ooc/io/input_files.hpp"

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
    require_filters(creation);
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
      // A numbered series ends at its first missing member, and so does the dataset.
      const auto numbered = [](const char* pattern) { return name_of_block(pattern, 0) != name_of_block(pattern, 1); };
      const auto found = [&](Index block) {
        return visit_source(holder, name_of_block(name.data(), block), name_of_block(location.data(), block));
      };
      if (numbered(name.data()) || numbered(location.data())) {
        for (Index block = 0; found(block);) ++block;
      } else if (!found(0)) {
        throw usage_error(fmt::format("cannot {}: it is a virtual dataset, whose source {} in {} is missing",
                                      check_.action, quote(location.data()), quote(name.data())),
                          "put that file beside it, or name its directory in HDF5_VDS_PREFIX");
      }
    }
  }

 private:
  void require_filters(hid_t creation) const {
    for (int k = 0; k < check_(H5Pget_nfilters(creation)); ++k) {
      StoredName name{};
      std::size_t no_values = 0;
      const H5Z_filter_t filter =
          check_(H5Pget_filter2(creation, k, nullptr, &no_values, nullptr, name.size(), name.data(), nullptr));
      if (H5Zfilter_avail(filter) > 0) continue;
      throw usage_error(
          fmt::format("cannot {}: it is compressed with the filter {} (number {}), which the HDF5 library lacks",
                      check_.action, quote(name.data()), filter),
          "set HDF5_PLUGIN_PATH to the filter's plugin, or rewrite the file with no filter but gzip");
    }
  }

  /// False for one that is missing, in whose place the library would give the fill value.
  bool visit_source(const fs::path& holder, const std::string& name, const std::string& location) {
    const auto path = find_source(holder, name);
    if (!path) return false;
    if (!visited_.emplace(fs::canonical(*path), location).second) return true;
    note_input_file(*path);
    const Handle file = check_.own(H5Fopen(path->c_str(), H5F_ACC_RDONLY, file_access(check_)));
    if (H5Oexists_by_name(file, location.c_str(), H5P_DEFAULT) <= 0) return false;
    const Handle source = check_.own(H5Oopen(file, location.c_str(), H5P_DEFAULT));
    if (H5Iget_type(source) != H5I_DATASET) return false;
    const bool stored = check_(H5Pget_layout(check_.own(H5Dget_create_plist(source)))) != H5D_VIRTUAL;
    if (stored && H5Dget_storage_size(source) == 0 && std::ranges::count(dimensions_of(check_, source), 0) == 0) {
      throw usage_error(fmt::format("cannot {}: its source {} in {} was declared but never written", check_.action,
                                    quote(location), quote(name)),
                        "write that file again");
    }
    visit(source);
    return true;
  }

  const Checker& check_;
  std::set<std::pair<fs::path, std::string>> visited_;
};

}  // namespace

void note_files_of(const Checker& check, hid_t object) { FileFinder(check).visit(object); }

}  // namespace eigenstream::hdf5
