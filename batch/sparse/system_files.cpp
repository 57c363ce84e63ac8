#include "batch/sparse/system_files.hpp"

#include <fmt/core.h>

#include <cstring>

#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/device/device.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/text/matrix_market.hpp"

namespace eigenstream {
namespace {

using PatternPlace = SparsePattern::Place;

/// While its file is read, an entry is in a growing list, in a complex column and in the result.
constexpr Index bytes_to_read_an_entry = 80;

SparsePattern with_both_triangles(const SparsePattern& pattern) {
  SparsePattern whole{pattern.order, pattern.places};
  auto& places = whole.places;
  if (pattern.mirror) {
    for (const auto [row, col] : pattern.places) places.push_back({col, row});
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return whole;
}

std::vector<std::string> list_system_files(const std::filesystem::path& directory) {
  std::vector<std::string> names;
  std::error_code failure;
  for (const auto& entry : std::filesystem::directory_iterator(directory, failure)) {
    const std::string name = entry.path().filename().string();
    const std::string lower = to_lower(name);
    if (!name.starts_with('.') && (lower.ends_with(".mtx") || lower.ends_with(".mtx.gz"))) names.push_back(name);
  }
  if (failure) throw usage_error(fmt::format("cannot list {}: {}", directory.string(), failure.message()));
  if (names.empty()) {
    throw usage_error(directory.string() + " holds no file *.mtx or *.mtx.gz", "give it one for each system");
  }
  std::ranges::sort(names, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return names;
}

void read_system_file(const std::filesystem::path& path, const SparsePattern& pattern, bool missing_as_zero,
                      AnyView column) {
  const Coordinates file = read_coordinates(path);
  const auto differs = [&](const std::string& how, const char* fix) {
    return usage_error(fmt::format("the pattern of {} differs: {}", path.string(), how), fix);
  };
  const auto at = [](PatternPlace place) { return fmt::format("({}, {})", place.row + 1, place.col + 1); };
  if (file.info.rows != pattern.order || file.info.cols != pattern.order) {
    throw differs(fmt::format("it is {0} x {1}, not {2} x {2}", file.info.rows, file.info.cols, pattern.order),
                  "move it out of the directory");
  }
  const auto& places = pattern.places;
  Matrix<Complex128> values(column.rows, 1);
  enum Given : std::uint8_t { no, as_written, as_mirror_image };
  std::vector<Given> given(places.size(), no);
  const auto add = [&](PatternPlace place, Complex128 value, Given how) {
    const auto found = std::ranges::lower_bound(places, place);
    if (found == places.end() || *found != place) {
      throw differs("it has an entry at " + at(place), "add that entry to the pattern, or move the file away");
    }
    const Index k = found - places.begin();
    if (const Given before = std::exchange(given[k], how); before != no && before != how) {
      throw differs(
          fmt::format("its banner says that one triangle is stored, but it has {} and its mirror image", at(place)),
          "if it holds the whole matrix, change the banner's last word to general");
    }
    values(k, 0) += value;
  };
  for (const auto& [row, col, value] : file.entries) {
    add({row, col}, value, as_written);
    if (file.mirror && row != col) add({col, row}, reflect(value, *file.mirror), as_mirror_image);
  }
  if (const auto missing = std::ranges::find(given, no); missing != given.end() && !missing_as_zero) {
    throw differs("it has no entry at " + at(places[missing - given.begin()]),
                  "if the program that wrote it leaves out zeros, add --missing-as-zero");
  }
  convert(values.view(), column);
}

}  // namespace

PatternFile read_pattern(const std::filesystem::path& path,
                         const std::function<void(const sparse::Footprint&)>& admit) {
  const Coordinates file = read_coordinates(path, [&](const Coordinates& header, Index entries) {
    if (admit) admit({header.info.rows, header.mirror ? 2 * entries : entries});
  });
  if (file.info.rows != file.info.cols) {
    throw usage_error(fmt::format("{} is {} x {}", file.info.name, file.info.rows, file.info.cols),
                      "the systems must be square");
  }
  PatternFile result{file.info, {.order = file.info.rows, .mirror = file.mirror}};
  result.pattern.places.reserve(file.entries.size());
  for (const auto& entry : file.entries) result.pattern.places.push_back({entry.row, entry.col});
  return result;
}

SystemFiles open_system_files(const std::filesystem::path& directory, const SparsePattern& pattern,
                              bool missing_as_zero, const ReadOptions& options) {
  SystemFiles files{list_system_files(directory), with_both_triangles(pattern)};
  // Every file is opened, since that is what makes it a part of the job.
  const bool complex = 0 < std::ranges::count_if(files.names, [&](const std::string& name) {
                         return is_complex_type(open_matrix_market(directory / name, options)->info().type);
                       });
  const ScalarType type = make_scalar_type(complex, false);
  const FileLayout layout{std::ssize(files.pattern.places), std::ssize(files.names), Element::of(type)};
  MatrixInfo info = describe(directory.string(), "mtx", layout);
  info.decoded = SpooledBytes::plan(options.host_bytes / 2, layout.bytes());
  const auto load = [=, names = files.names, whole = files.pattern] {
    auto spool = std::make_unique<SpooledBytes>(options.host_bytes / 2, options.scratch);
    const Index fitting = options.host_bytes / 2 / (bytes_to_read_an_entry * std::max<Index>(layout.rows, 1));
    for (const Range group : split({0, layout.cols}, std::clamp<Index>(fitting, 1, options.threads))) {
      std::vector<std::byte> memory(layout.rows * group.size() * size_of(type));
      const AnyView columns(memory.data(), layout.rows, group.size(), layout.rows, type);
      // One for each file, so that the first bad one is named whatever the number of threads.
      std::vector<FirstFailure> failures(group.size());
#pragma omp parallel for
      for (Index k = 0; k < group.size(); ++k) {
        failures[k].guard([&] {
          read_system_file(directory / names[group.begin + k], whole, missing_as_zero, columns.col_range({k, k + 1}));
        });
      }
      for (const FirstFailure& failure : failures) failure.rethrow();
      spool->append(memory);
    }
    return dense_source(info, layout, std::move(spool));
  };
  files.values = std::make_unique<LazySource>(info, load);
  return files;
}

}  // namespace eigenstream
