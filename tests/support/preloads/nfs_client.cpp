// Preloaded into a process, this makes it a Linux NFS client of its own for the folder NFS_ROOT, at its least helpful:
//   - It reads a whole file ahead when it first opens it, and keeps that until it takes a lock or is advised not to.
//   - Unless the range is locked or the file is synchronous, a write sends whole pages of that copy.
//   - A name that was missing stays so until the process makes it, or opens its directory.
// With NFS_LOCKS=none the server has no locks, and with NFS_LOCKS=ignored they are granted but change nothing.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace {

namespace fs = std::filesystem;

constexpr off_t page = 4096;

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

struct CachedFile {
  std::string bytes;
  std::map<off_t, off_t> locks;  ///< the ends of the ranges, by their starts

  void read_ahead(int descriptor) {
    static const auto read = original<decltype(pread)>("pread");
    struct stat status{};
    const auto known = std::ssize(bytes);
    if (fstat(descriptor, &status) != 0 || status.st_size <= known) return;
    bytes.resize(status.st_size);
    if (read(descriptor, &bytes[known], status.st_size - known, known) < 0) std::abort();
  }

  bool is_locked(off_t begin, off_t end) const {
    return std::ranges::any_of(locks, [&](const auto& range) { return range.first <= begin && end <= range.second; });
  }
};

struct Client {
  std::mutex mutex;
  std::map<ino_t, std::weak_ptr<CachedFile>> inodes;
  std::map<int, std::shared_ptr<CachedFile>> descriptors;
  std::set<fs::path> missing;

  CachedFile* file(int descriptor) {
    return descriptors.contains(descriptor) ? descriptors[descriptor].get() : nullptr;
  }
};

/// Never destroyed, since files are closed to the last.
Client& client() {
  static auto* const state = new Client;
  return *state;
}

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Absolute, with no slash at its end; empty for one that is not on the server.
fs::path on_server(const char* name) {
  std::error_code error;
  const fs::path path = (fs::absolute(name, error) / "").lexically_normal().parent_path();
  return path.string().starts_with(setting("NFS_ROOT")) ? path : fs::path();
}

/// Makes the call, unless a part of the path is remembered as missing. One that `makes` the last part asks the server.
template <class Call>
int look_up(const char* name, bool makes, const Call& call) {
  static const auto status_of = original<decltype(lstat)>("lstat");
  const fs::path path = on_server(name);
  if (path.empty()) return call();
  std::unique_lock lock(client().mutex);
  if (makes) client().missing.erase(path);
  fs::path prefix;
  for (const fs::path& part : path) {
    prefix /= part;
    if (makes && prefix == path) break;
    if (struct stat status{}; status_of(prefix.c_str(), &status) != 0 && errno == ENOENT)
      client().missing.insert(prefix);
    if (!client().missing.contains(prefix)) continue;
    errno = ENOENT;
    return -1;
  }
  lock.unlock();
  return call();
}

void note_opened(const fs::path& path, int descriptor, int flags) {
  struct stat status{};
  if (path.empty() || fstat(descriptor, &status) != 0) return;
  const std::scoped_lock lock(client().mutex);
  if (S_ISDIR(status.st_mode)) {
    std::erase_if(client().missing, [&](const fs::path& name) { return name.parent_path() == path; });
  }
  // Only results are cached: the rest is read again after opening, or with calls that are not modelled.
  if (path.extension() != ".partial" || (flags & O_ACCMODE) == O_WRONLY) return;
  auto file = client().inodes[status.st_ino].lock();
  if (!file) client().inodes[status.st_ino] = file = std::make_shared<CachedFile>();
  if ((flags & O_TRUNC) != 0) file->bytes.clear();
  file->read_ahead(descriptor);
  client().descriptors[descriptor] = file;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, cert-dcl50-cpp): these are the C library's
extern "C" int open(const char* name, int flags, ...) {
  static const auto call = original<decltype(open)>("open");
  va_list rest;
  va_start(rest, flags);
  const auto mode = va_arg(rest, mode_t);
  va_end(rest);
  const int descriptor = look_up(name, (flags & O_CREAT) != 0, [&] { return call(name, flags, mode); });
  if (descriptor >= 0) note_opened(on_server(name), descriptor, flags);
  return descriptor;
}

extern "C" int stat(const char* name, struct stat* status) noexcept {
  static const auto call = original<int(const char*, struct stat*)>("stat");
  return look_up(name, false, [&] { return call(name, status); });
}

extern "C" int mkdir(const char* name, mode_t mode) noexcept {
  static const auto call = original<decltype(mkdir)>("mkdir");
  return look_up(name, true, [&] { return call(name, mode); });
}

extern "C" int rename(const char* from, const char* to) noexcept {
  static const auto call = original<decltype(rename)>("rename");
  return look_up(to, true, [&] { return call(from, to); });
}

extern "C" int close(int descriptor) {
  static const auto call = original<decltype(close)>("close");
  {
    const std::scoped_lock lock(client().mutex);
    client().descriptors.erase(descriptor);
  }
  return call(descriptor);
}

extern "C" int fcntl(int descriptor, int command, ...) {
  static const auto call = original<decltype(fcntl)>("fcntl");
  va_list rest;
  va_start(rest, command);
  auto* const argument = va_arg(rest, struct flock*);
  va_end(rest);
  if (command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK || command == F_OFD_SETLKW) {
    const std::scoped_lock lock(client().mutex);
    if (CachedFile* file = client().file(descriptor); file != nullptr && setting("NFS_LOCKS") != "ignored") {
      errno = ENOLCK;
      if (setting("NFS_LOCKS") == "none") return -1;
      file->locks.erase(argument->l_start);
      if (argument->l_type == F_WRLCK) file->locks[argument->l_start] = argument->l_start + argument->l_len;
      if (argument->l_type != F_UNLCK) file->bytes.clear();
    }
  }
  return call(descriptor, command, argument);
}

extern "C" int posix_fadvise(int descriptor, off_t offset, off_t count, int advice) noexcept {
  static const auto call = original<decltype(posix_fadvise)>("posix_fadvise");
  const std::scoped_lock lock(client().mutex);
  if (CachedFile* file = client().file(descriptor); file != nullptr && advice == POSIX_FADV_DONTNEED)
    file->bytes.clear();
  return call(descriptor, offset, count, advice);
}

extern "C" ssize_t pread(int descriptor, void* bytes, std::size_t count, off_t offset) {
  static const auto call = original<decltype(pread)>("pread");
  const std::scoped_lock lock(client().mutex);
  CachedFile* file = client().file(descriptor);
  if (file == nullptr) return call(descriptor, bytes, count, offset);
  file->read_ahead(descriptor);
  const off_t first = std::min<off_t>(offset, std::ssize(file->bytes));
  return static_cast<ssize_t>(file->bytes.copy(static_cast<char*>(bytes), count, first));
}

extern "C" ssize_t pwrite(int descriptor, const void* bytes, std::size_t count, off_t offset) {
  static const auto call = original<decltype(pwrite)>("pwrite");
  const std::scoped_lock lock(client().mutex);
  CachedFile* file = client().file(descriptor);
  if (file == nullptr) return call(descriptor, bytes, count, offset);
  file->read_ahead(descriptor);
  const off_t end = offset + static_cast<off_t>(count);
  file->bytes.resize(std::max<off_t>(end, std::ssize(file->bytes)));
  std::copy_n(static_cast<const char*>(bytes), count, &file->bytes[offset]);
  if (file->is_locked(offset, end) || (fcntl(descriptor, F_GETFL) & O_DSYNC) != 0) {
    return call(descriptor, bytes, count, offset);
  }
  const off_t first = offset / page * page;
  const off_t last = std::min<off_t>((end + page - 1) / page * page, std::ssize(file->bytes));
  return call(descriptor, &file->bytes[first], last - first, first) == last - first ? end - offset : -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, cert-dcl50-cpp)
