// An open POSIX file whose every call is checked and whose errors name it, and files that appear only when complete.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

/// There is no file position, so any number of threads may read and write at once.
class File {
 public:
  enum class Mode : std::uint8_t {
    read,    ///< an existing regular file; failing to open it is the user's error, not the machine's
    update,  ///< an existing file, to read and write
    attach,  ///< as `update`, but made if missing
    create,  ///< made empty
  };

  File(std::filesystem::path path, Mode mode);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// A nameless file in `directory`, which is made if missing. Its space is freed even if the process is killed.
  static File temporary(const std::filesystem::path& directory);

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  Index size() const;

  /// Fills all of `bytes`, or throws.
  void read(Index offset, std::span<std::byte> bytes) const;
  /// Up to `count` bytes: fewer only where the file ends.
  std::string read_text(Index offset, Index count) const;
  void write(Index offset, std::span<const std::byte> bytes) const;
  void resize(Index bytes) const;
  void sync() const;

  /// Says that other nodes may write other bytes of this file. Each writer calls it before it writes, and sync() before
  /// anyone reads. Without it, an NFS client writes back whole pages, with a stale copy of a neighbour's bytes.
  void share();

 private:
  enum class Sharing : std::uint8_t { none, locked, synchronous };

  File(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  bool try_lock() const;
  void lock(int type, Index offset, Index bytes) const;

  std::filesystem::path path_;
  int descriptor_;
  Sharing sharing_ = Sharing::none;
};

/// NFS remembers for up to a minute that a name was missing, or which file it stood for. This makes it ask again about
/// the names in one directory.
void refresh_directory(const std::filesystem::path& directory);

/// The same for every directory on the way to `path`, and for itself if it is one.
void refresh_path(const std::filesystem::path& path);

/// The whole of a small file.
std::string read_file(const std::filesystem::path& path);

/// The name under which `path` is written until it is complete: "vectors.npy.partial".
std::filesystem::path partial_path(const std::filesystem::path& path);

/// Makes `from` durable, gives it the name `to`, and makes that name durable.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

/// After a crash at any moment, `path` holds either what it held before or all of `contents`.
void write_atomically(const std::filesystem::path& path, std::string_view contents);

}  // namespace eigenstream
