// Knows a job's input files by their contents: that all ranks see the same, and that they do not change under the job.
#pragma once

#include <array>
#include <atomic>
#include <future>
#include <span>
#include <vector>

#include "ooc/comm/communicator.hpp"
#include "ooc/io/input_files.hpp"

namespace eigenstream {

/// Of a file, the sum of the 128-bit XXH3 of its pieces, so that any threads and ranks can share the work.
using Digest = std::array<std::uint64_t, 2>;

Digest digest_of(std::span<const std::byte> bytes, std::uint64_t seed = 0);

/// One for each process. Ranks that see the very same file each hash a share of it.
class InputWatch {
 public:
  /// Collective. Throws a usage error if the ranks' files differ. Copies on the nodes' own disks are hashed to tell.
  InputWatch(Communicator& processes, std::vector<InputFile> files, int threads);
  ~InputWatch() { cancelled_ = true; }
  InputWatch(const InputWatch&) = delete;
  InputWatch& operator=(const InputWatch&) = delete;

  const std::vector<InputFile>& files() const { return files_; }

  /// Whether hashing takes only milliseconds.
  bool quick() const;

  /// Begins to hash the files in the background, while the job reads them through the same page cache.
  void start();

  /// Collective over the processes, or over their workers, of which one in each process `speaks`. Waits for the files'
  /// digests, and throws a usage error if a file has changed. One that was only touched, or is gone, has not.
  std::vector<Digest> digests(Communicator& ranks, bool speaks = true);

  /// Collective. As digests(), but waits only if some file has a new stamp. Before start(), that alone is an error.
  void require_unchanged(Communicator& processes);

 private:
  /// This rank's part of a file.
  struct Share {
    int place = 0;
    int sharers = 1;
  };

  std::vector<Digest> hash(const std::vector<InputFile>& files, const std::vector<Share>& shares) const;
  std::vector<Digest> checked_shares();

  std::vector<InputFile> files_;
  std::vector<Share> shares_;
  std::vector<FileStamp> confirmed_;  ///< the latest under which each file had its first contents
  int threads_;
  std::atomic<bool> cancelled_ = false;
  std::shared_future<std::vector<Digest>> hashed_;  ///< last, because destroying it waits for the threads
};

}  // namespace eigenstream
