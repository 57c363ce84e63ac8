// Tables of real numbers as delimited text, plain or gzipped.
#pragma once

#include <filesystem>
#include <memory>

#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// Text has no header to give its size, so opening passes over the file once, to count the rows.
std::unique_ptr<Source> open_text(const std::filesystem::path& path, const ReadOptions& options);

}  // namespace eigenstream
