#include "ooc/tiles/scratch_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <limits>

#include "ooc/core/error.hpp"
#include "ooc/core/pages.hpp"

namespace eigenstream {
namespace {

Error scratch_error(const char* action, const std::filesystem::path& directory, int code) {
  return machine_error(fmt::format("cannot {} a scratch file in '{}': {}", action, directory.string(),
                                   std::generic_category().message(code)),
                       "give --scratch a writable directory with more room, or raise --host-memory");
}

}  // namespace

ScratchFile::ScratchFile(const std::filesystem::path& directory)
    : directory_(directory), gaps_{{0, std::numeric_limits<Index>::max()}} {
  if (directory.empty()) {
    throw usage_error("the data exceeds the host budget and there is no scratch directory",
                      "give --scratch or raise --host-memory");
  }
  std::error_code status;
  std::filesystem::create_directories(directory, status);
  if (status) throw scratch_error("create", directory, status.value());
  std::string name = (directory / "eigenstream-tiles-XXXXXX").string();
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) throw scratch_error("create", directory, errno);
  if (unlink(name.c_str()) != 0) {
    const int code = errno;
    close(descriptor_);
    throw scratch_error("unlink", directory, code);
  }
  // A file system without direct I/O refuses this, and its page cache is then used.
  static_cast<void>(fcntl(descriptor_, F_SETFL, O_DIRECT));
}

ScratchFile::~ScratchFile() { close(descriptor_); }

Range ScratchFile::allocate(Index bytes) {
  bytes = round_up(bytes, page_bytes);
  auto gap = gaps_.extract(std::ranges::find_if(gaps_, [&](const auto& g) { return g.second - g.first >= bytes; }));
  const Range extent{gap.key(), gap.key() + bytes};
  if (extent.end < gap.mapped()) gaps_.emplace(extent.end, gap.mapped());
  return extent;
}

void ScratchFile::release(Range extent) {
  if (const auto after = gaps_.extract(extent.end)) extent.end = after.mapped();
  const auto following = gaps_.lower_bound(extent.begin);
  if (following != gaps_.begin() && std::prev(following)->second == extent.begin) {
    std::prev(following)->second = extent.end;
  } else {
    gaps_.emplace(extent.begin, extent.end);
  }
}

template <class Call>
void ScratchFile::transfer(const char* action, Index size, const Call& call) const {
  for (Index done = 0; done < size;) {
    const ssize_t count = call(done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw scratch_error(action, directory_, count < 0 ? errno : EIO);
    done += count;
  }
}

void ScratchFile::read(Index offset, std::span<std::byte> bytes) const {
  transfer("read", std::ssize(bytes),
           [&](Index done) { return pread(descriptor_, &bytes[done], bytes.size() - done, offset + done); });
}

void ScratchFile::write(Index offset, std::span<const std::byte> bytes) const {
  transfer("write", std::ssize(bytes),
           [&](Index done) { return pwrite(descriptor_, &bytes[done], bytes.size() - done, offset + done); });
}

}  // namespace eigenstream
