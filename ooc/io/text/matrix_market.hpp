// Matrix Market files, in array or coordinate form, plain or gzipped.
#pragma once

#include <filesystem>
#include <memory>

#include "ooc/io/scattered.hpp"

namespace eigenstream {

std::unique_ptr<Source> open_matrix_market(const std::filesystem::path& path, const ReadOptions& options);

/// A coordinate file as it is written.
struct Coordinates {
  MatrixInfo info;
  std::optional<Symmetry> mirror;               ///< set when one triangle stands for both
  std::vector<ScatteredSource::Entry> entries;  ///< in the file's order, with its zeros and its repeats
};

/// `admit` is shown the file without its entries, and their number, so that it can throw before they take memory.
Coordinates read_coordinates(const std::filesystem::path& path,
                             const std::function<void(const Coordinates&, Index)>& admit = {});

}  // namespace eigenstream
