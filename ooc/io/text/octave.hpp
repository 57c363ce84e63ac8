// The text that Octave's save writes by default: each variable under comments that give its name, type and size.
#pragma once

#include <filesystem>
#include <memory>

#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

bool is_octave_text(const std::filesystem::path& path);

/// Reads a file of one real matrix, dense or sparse, and refuses any other.
std::unique_ptr<Source> open_octave_text(const std::filesystem::path& path, ReadOptions options);

}  // namespace eigenstream
