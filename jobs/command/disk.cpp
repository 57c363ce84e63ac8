#include "jobs/command/disk.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/io/input/gallery.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

fs::path nearest_existing(const fs::path& path) {
  fs::path existing = fs::absolute(path);
  for (std::error_code unreadable; !fs::exists(existing, unreadable);) existing = existing.parent_path();
  return existing;
}

dev_t disk_of(const fs::path& path) {
  struct stat status{};
  if (stat(nearest_existing(path).c_str(), &status) != 0) {
    throw fs::filesystem_error("cannot examine", path, {errno, std::generic_category()});
  }
  return status.st_dev;
}

Index free_disk_bytes(const fs::path& path) {
  const auto space = fs::space(nearest_existing(path));
  // Some network and FUSE file systems report no size at all.
  constexpr std::uintmax_t unlimited = std::numeric_limits<Index>::max();
  return narrow<Index>(space.capacity == 0 ? unlimited : std::min(space.available, unlimited));
}

}  // namespace

std::optional<fs::path> file_of(const std::string& input) {
  if (input.starts_with(gallery_prefix)) return std::nullopt;
  // "FILE:/dataset" names a part of FILE.
  const fs::path file = split_input_name(input).file;
  std::error_code unreadable;
  return fs::is_regular_file(file, unreadable) ? std::optional(fs::canonical(file)) : std::nullopt;
}

void make_writable_directory(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (!error && access(directory.c_str(), W_OK | X_OK) != 0) error = {errno, std::generic_category()};
  if (error) {
    throw usage_error(fmt::format("cannot use {} as a directory to write in: {}", directory.string(), error.message()),
                      "choose another path");
  }
}

bool on_same_disk(const fs::path& a, const fs::path& b) { return disk_of(a) == disk_of(b); }

void require_disk(const fs::path& path, Index bytes, const std::string& purpose, const std::string& fix) {
  const Index free = free_disk_bytes(path);
  if (bytes <= free) return;
  throw usage_error(fmt::format("too little disk for {}: {} needed, and {} free at {}", purpose, format_bytes(bytes),
                                format_bytes(free), path.string()),
                    fix);
}

}  // namespace eigenstream
