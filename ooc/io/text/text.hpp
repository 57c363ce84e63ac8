// Tables of real numbers as delimited text, plain or gzipped.
#pragma once

#include <filesystem>
#include <memory>

#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// A table of samples may have missing values, which become NaN, and is never a list of a matrix's entries.
enum class TableOf : std::uint8_t { matrix, samples };

/// Text has no header to give its size, so opening passes over the file once, to count the rows.
std::unique_ptr<Source> open_text(const std::filesystem::path& path, const ReadOptions& options,
                                  TableOf content = TableOf::matrix);

}  // namespace eigenstream
