#include "ooc/io/bytes.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/core/view.hpp"

namespace eigenstream {
namespace {

constexpr Index page_size = 256 * kibibyte;

/// A block is short pieces of many lines, which defeats the kernel's read-ahead. Where the page cache can keep the file
/// until its other blocks are wanted, it is fetched in whole windows instead. Linux cuts longer requests short.
constexpr Index window_size = 512 * kibibyte;

/// These keep the disk busy while a block is copied.
constexpr Index windows_ahead = 32;

bool fits_page_cache(Index bytes) { return bytes / sysconf(_SC_PAGESIZE) < sysconf(_SC_PHYS_PAGES) / 2; }

}  // namespace

FileBytes::FileBytes(File file, Index start)
    : path_(file.path()),
      kept_open_(std::make_shared<File>(std::move(file))),
      start_(start),
      requested_(fits_page_cache(kept_open_->size()) ? ceil_div(kept_open_->size(), window_size) : 0) {}

void FileBytes::read(Index offset, std::span<std::byte> bytes) const {
  if (kept_open_) return kept_open_->read(start_ + offset, bytes);
  hold()->read(start_ + offset, bytes);
}

void FileBytes::read_runs(std::span<const ByteRun> runs) const {
  constexpr std::size_t most_runs = UIO_MAXIOV / 2;
  const auto file = hold();
  std::array<std::byte, call_bytes> discarded;
  std::vector<iovec> targets;
  for (std::size_t count = 0; !runs.empty(); runs = runs.subspan(count)) {
    targets.clear();
    for (count = 0; count < std::min(runs.size(), most_runs); ++count) {
      const Index gap = count == 0 ? 0 : runs[count].offset - runs[count - 1].end();
      if (gap > call_bytes) break;
      if (gap > 0) targets.push_back({discarded.data(), static_cast<std::size_t>(gap)});
      targets.push_back({runs[count].bytes.data(), runs[count].bytes.size()});
    }
    const Index first = runs.front().offset;
    const bool whole = count > 1 && ::preadv(file->descriptor(), targets.data(), narrow(targets.size()),
                                             start_ + first) == runs[count - 1].end() - first;
    // Read singly, they also finish a short read or report its failure.
    if (!whole) Bytes::read_runs(runs.first(count));
  }
}

// Advice that is not taken costs only time, so its status is of no use.
void FileBytes::request(Index offset, Index count) const {
  posix_fadvise(hold()->descriptor(), offset, count, POSIX_FADV_WILLNEED);
}

void FileBytes::expect(Index offset, Index count) const {
  const Index first = start_ + offset;
  if (requested_.empty()) return request(first, count);
  // Among thousands of files, the page cache might not keep what is fetched ahead.
  const Index end = ceil_div(first + count, window_size) + (kept_open_ ? windows_ahead : 0);
  for (Index window = first / window_size; window < std::min(end, std::ssize(requested_)); ++window) {
    if (requested_[window].load(std::memory_order_relaxed) || requested_[window].exchange(true)) continue;
    request(window * window_size, window_size);
  }
}

bool FileBytes::close_between_reads() {
  kept_open_.reset();
  return true;
}

std::shared_ptr<const File> FileBytes::hold() const {
  if (kept_open_) return kept_open_;
  const std::scoped_lock lock(mutex_);
  auto file = reopened_.lock();
  if (!file) reopened_ = file = std::make_shared<File>(path_, File::Mode::read);
  return file;
}

DecodedSize SpooledBytes::plan(Index memory_bytes, Index bytes) {
  const Index memory = std::min(bytes, SpooledBytes(memory_bytes, {}).memory_bytes_);
  return {memory, bytes - memory};
}

SpooledBytes::SpooledBytes(Index memory_bytes, std::filesystem::path scratch)
    : memory_bytes_(round_down(std::max<Index>(memory_bytes, 0), page_size)), scratch_(std::move(scratch)) {}

void SpooledBytes::append(std::span<const std::byte> bytes) {
  while (!bytes.empty() && size_ < memory_bytes_) {
    if (size_ % page_size == 0) pages_.emplace_back().reserve(page_size);
    const Index count = std::min(std::ssize(bytes), page_size - size_ % page_size);
    pages_.back().insert(pages_.back().end(), bytes.begin(), bytes.begin() + count);
    bytes = bytes.subspan(count);
    size_ += count;
  }
  if (bytes.empty()) return;
  if (!overflow_) overflow_ = File::temporary(scratch_.empty() ? std::filesystem::temp_directory_path() : scratch_);
  overflow_->write(size_ - memory_bytes_, bytes);
  size_ += std::ssize(bytes);
}

void SpooledBytes::read(Index offset, std::span<std::byte> bytes) const {
  while (!bytes.empty() && offset < memory_bytes_) {
    const Index count = std::min(std::ssize(bytes), page_size - offset % page_size);
    std::copy_n(pages_[offset / page_size].begin() + offset % page_size, count, bytes.begin());
    bytes = bytes.subspan(count);
    offset += count;
  }
  if (overflow_) overflow_->read(offset - memory_bytes_, bytes);
}

}  // namespace eigenstream
