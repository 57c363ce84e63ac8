// What must hold before a file is written: it has a directory, and room.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

/// The file behind an input's name; empty for a gallery matrix and for a file that does not exist.
std::optional<std::filesystem::path> file_of(const std::string& input);

/// Makes the directory and its parents, and throws a usage error unless files can be made in it.
void make_writable_directory(const std::filesystem::path& directory);

// The paths below need not exist yet.

bool on_same_disk(const std::filesystem::path& a, const std::filesystem::path& b);

/// Throws a usage error unless `bytes` are free. `purpose` completes "too little disk for ...".
void require_disk(const std::filesystem::path& path, Index bytes, const std::string& purpose, const std::string& fix);

}  // namespace eigenstream
