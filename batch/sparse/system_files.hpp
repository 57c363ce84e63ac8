// Sparse systems in Matrix Market files: the pattern, and a directory with a file for each system.
#pragma once

#include <filesystem>

#include "batch/sparse/analysis.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {

struct PatternFile {
  MatrixInfo info;
  SparsePattern pattern;
};

/// The places are the file's entries in its own order, zeros included. `admit` hears the systems' size before the
/// entries are read.
PatternFile read_pattern(const std::filesystem::path& path,
                         const std::function<void(const sparse::Footprint&)>& admit = {});

struct SystemFiles {
  std::vector<std::string> names;  ///< of the systems in turn: numbers within names count by their value
  SparsePattern pattern;           ///< the given one, with both triangles and no place twice
  std::unique_ptr<Source> values;  ///< a column for each system
};

/// Takes the files *.mtx and *.mtx.gz, whose entries may come in any order. The first read of the values parses them
/// all, and throws a usage error that names any whose pattern differs. With `missing_as_zero`, a file may leave out
/// entries.
SystemFiles open_system_files(const std::filesystem::path& directory, const SparsePattern& pattern,
                              bool missing_as_zero, const ReadOptions& options);

}  // namespace eigenstream
