// Writes any source as a matrix file of any format, within a memory budget.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ooc/io/hints.hpp"
#include "ooc/io/slabs.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// The format that a file's name suggests.
std::optional<Format> format_for_name(const std::filesystem::path& path);

/// The matrix file, and the list of samples or labels that goes beside it where the format has no place for them.
std::vector<std::filesystem::path> files_written(const std::filesystem::path& path, Format format,
                                                 const MatrixInfo& info);

/// Those, and the labels of an earlier matrix of that name, which must not stay beside the new one.
std::vector<std::filesystem::path> files_replaced(const std::filesystem::path& path, Format format,
                                                  const MatrixInfo& info);

/// An upper estimate. For text it is some 25 bytes a number.
Index bytes_written(Format format, Index rows, Index cols, ScalarType type);

/// The files get their names only when they are complete; after an error none is left. `confirm` is called just before,
/// and may throw.
void write_matrix(const Source& source, const std::filesystem::path& path, Format format, const WriteOptions& options,
                  const std::function<void()>& confirm = {});

/// One label to a line.
std::string label_list(const std::vector<std::string>& labels);

}  // namespace eigenstream
