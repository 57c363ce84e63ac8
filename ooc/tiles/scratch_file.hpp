// A nameless file for spilled tiles. It is unlinked at birth, so the kernel reclaims it however the run ends.
#pragma once

#include <filesystem>
#include <map>
#include <span>

#include "ooc/core/view.hpp"

namespace eigenstream {

/// Offsets, sizes and buffer addresses are multiples of the page size, which lets transfers bypass the page cache.
class ScratchFile {
 public:
  explicit ScratchFile(const std::filesystem::path& directory);
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  Range allocate(Index bytes);
  void release(Range extent);

  void read(Index offset, std::span<std::byte> bytes) const;
  void write(Index offset, std::span<const std::byte> bytes) const;

 private:
  template <class Call>
  void transfer(const char* action, Index size, const Call& call) const;

  std::filesystem::path directory_;
  int descriptor_ = -1;
  std::map<Index, Index> gaps_;  ///< begin to end; the last has no end
};

}  // namespace eigenstream
