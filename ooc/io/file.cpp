#include "ooc/io/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "ooc/core/error.hpp"
#include "ooc/io/input_files.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char* action, const fs::path& path, ExitCode code = ExitCode::machine) {
  const int number = errno;
  throw Error(code, fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(number)),
              number == ENOSPC || number == EDQUOT ? "free some space there, or choose another directory" : "");
}

int flags_of(File::Mode mode) {
  switch (mode) {
    case File::Mode::read:
      return O_RDONLY | O_NONBLOCK;  // a pipe with no writer must be refused, not waited for
    case File::Mode::update:
      return O_RDWR;
    case File::Mode::attach:
      return O_RDWR | O_CREAT;
    default:
      return O_RDWR | O_CREAT | O_TRUNC;
  }
}

/// The lock belongs to the open file, so that closing another descriptor of this process does not drop it.
bool set_range_lock(int descriptor, int type, Index offset, Index bytes) {
  const struct flock range{.l_type = narrow<short>(type), .l_whence = SEEK_SET, .l_start = offset, .l_len = bytes};
  while (::fcntl(descriptor, F_OFD_SETLKW, &range) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

void sync_directory(const fs::path& directory) {
  const int descriptor = ::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) fail("open", directory);
  // Some network file systems cannot sync a directory, and say so with EINVAL.
  const int number = ::fsync(descriptor) == 0 ? 0 : errno;
  ::close(descriptor);
  errno = number;
  if (number != 0 && number != EINVAL) fail("sync", directory);
}

}  // namespace

File::File(fs::path path, Mode mode) : File(std::move(path), -1) {
  if (mode == Mode::read) note_input_file(path_);
  // Another node may have renamed the file that this one last saw under the name, which would then be overwritten.
  if (mode == Mode::update) refresh_directory(path_.parent_path());
  const auto open = [&] { return ::open(path_.c_str(), flags_of(mode) | O_CLOEXEC, 0666); };
  descriptor_ = open();
  if (descriptor_ < 0 && errno == ENOENT) {
    refresh_path(path_);
    descriptor_ = open();
  }
  if (descriptor_ < 0) fail("open", path_, mode == Mode::read ? ExitCode::usage : ExitCode::machine);
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("examine", path_);
  if (mode == Mode::read && !S_ISREG(status.st_mode)) {
    throw usage_error(
        fmt::format("{} is a {}", path_.string(), S_ISDIR(status.st_mode) ? "directory" : "pipe or a device"),
        "name a regular file");
  }
}

File::File(File&& other) noexcept : File(std::move(other.path_), std::exchange(other.descriptor_, -1)) {
  sharing_ = other.sharing_;
}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(sharing_, other.sharing_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::temporary(const fs::path& directory) {
  std::error_code ignored;  // mkostemp reports the same cause
  fs::create_directories(directory, ignored);
  std::string name = directory / "eigenstream-XXXXXX";
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) fail("make a scratch file in", directory);
  File file(name, descriptor);
  if (::unlink(name.c_str()) != 0) fail("unlink", name);
  return file;
}

Index File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("examine", path_);
  return status.st_size;
}

void File::read(Index offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("read", path_);
    if (count == 0) throw machine_error(fmt::format("{} ends early, before byte {}", path_.string(), offset + 1));
    bytes = bytes.subspan(count);
    offset += count;
  }
}

std::string File::read_text(Index offset, Index count) const {
  std::string text(std::clamp<Index>(size() - offset, 0, count), '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

/// Under a lock on a range, an NFS client sends those bytes alone. Writers' ranges are disjoint, so none has to wait.
void File::write(Index offset, std::span<const std::byte> bytes) const {
  const Index size = std::ssize(bytes);
  if (size == 0) return;
  if (sharing_ == Sharing::locked) lock(F_WRLCK, offset, size);
  for (Index done = 0; done < size;) {
    const ssize_t count = ::pwrite(descriptor_, &bytes[done], size - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("write", path_);
    done += count;
  }
  if (sharing_ == Sharing::locked) lock(F_UNLCK, offset, size);
}

void File::resize(Index bytes) const {
  if (::ftruncate(descriptor_, bytes) != 0) fail("resize", path_);
}

void File::sync() const {
  if (::fsync(descriptor_) != 0) fail("sync", path_);
  // The client's pages may lack what neighbours have since written to them. Taking any lock makes it drop them.
  if (sharing_ == Sharing::locked && !try_lock()) fail("lock", path_);
  if (sharing_ == Sharing::synchronous) {
    errno = ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
    if (errno != 0) fail("drop the cached pages of", path_);
  }
}

void File::share() {
  sharing_ = Sharing::locked;
  if (try_lock()) return;
  // The file system has no locks. Synchronous writes are slower, but they too are sent as they are.
  const int synchronous = ::open(path_.c_str(), O_RDWR | O_DSYNC | O_CLOEXEC);
  if (synchronous < 0) fail("open", path_);
  *this = File(path_, synchronous);
  sharing_ = Sharing::synchronous;
}

/// For a moment, and on a byte that nobody writes.
bool File::try_lock() const {
  const Index end = size();
  return set_range_lock(descriptor_, F_RDLCK, end, 1) && set_range_lock(descriptor_, F_UNLCK, end, 1);
}

void File::lock(int type, Index offset, Index bytes) const {
  if (!set_range_lock(descriptor_, type, offset, bytes)) fail(type == F_UNLCK ? "write" : "lock", path_);
}

/// Opening a directory fetches its time of change, and a new one voids what was known of its names. One that cannot be
/// opened is left to the call that needs it.
void refresh_directory(const fs::path& directory) {
  const int descriptor = ::open(directory.empty() ? "." : directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor >= 0) ::close(descriptor);
}

void refresh_path(const fs::path& path) {
  fs::path directory;
  if (path.is_relative()) refresh_directory(directory);
  for (const fs::path& part : path) refresh_directory(directory /= part);
}

std::string read_file(const fs::path& path) {
  const File file(path, File::Mode::read);
  return file.read_text(0, file.size());
}

fs::path partial_path(const fs::path& path) { return path.string() + ".partial"; }

void rename_durably(const fs::path& from, const fs::path& to) {
  File(from, File::Mode::update).sync();
  if (std::rename(from.c_str(), to.c_str()) != 0) fail("rename a file to", to);
  sync_directory(to.has_parent_path() ? to.parent_path() : ".");
}

void write_atomically(const fs::path& path, std::string_view contents) {
  File(partial_path(path), File::Mode::create).write(0, std::as_bytes(std::span(contents)));
  rename_durably(partial_path(path), path);
}

}  // namespace eigenstream
