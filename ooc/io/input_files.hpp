// Learns which files an input consists of by watching its reader open them, so that a job needs to know no format.
#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

namespace eigenstream {

/// Whatever changes a file's contents changes this too. It is the same on all nodes that share the file.
struct FileStamp {
  std::uint64_t inode = 0;
  std::int64_t bytes = 0;
  std::int64_t modified = 0;  ///< in nanoseconds; cp -p and touch set it at will
  std::int64_t changed = 0;   ///< the inode's time, which no program can set

  auto operator<=>(const FileStamp&) const = default;
};

/// Empty unless there is a regular file that can be read.
std::optional<FileStamp> stamp_of(const std::filesystem::path& path);

struct InputFile {
  std::filesystem::path path;  ///< absolute
  FileStamp stamp;             ///< from before it was first read
};

/// The files that this thread opens as a File for reading, or notes, during `open`: each once, in that order. So a
/// reader must open or note all its files at once, also those that it reads later.
std::vector<InputFile> record_input_files(const std::function<void()>& open);

/// For a file that another library is to open.
void note_input_file(const std::filesystem::path& path);

}  // namespace eigenstream
