// A directory of named, checksummed pieces that all workers write together and any number of workers can read back.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "ooc/checkpoint/manifest.hpp"
#include "ooc/comm/communicator.hpp"
#include "ooc/io/file.hpp"

namespace eigenstream {

/// One per worker. The next checkpoint is what the workers put and keep before they commit. Stored bytes are never
/// overwritten, so the last checkpoint stays whole until the next has taken its place.
class CheckpointStore {
 public:
  /// Lasting pieces go into files of their own, so that keeping them holds no space that the others took.
  enum class Lifetime : std::uint8_t { passing, lasting };

  /// Collective. Opens the checkpoint in `directory` if there is one, and clears away what an unfinished one left.
  /// Throws what inspect_checkpoint throws. `confirm` is collective too, and is called before pieces are committed: it
  /// gives the job's whole identity, or throws if the input has changed.
  CheckpointStore(Communicator& workers, std::filesystem::path directory, JobIdentity job,
                  std::function<JobIdentity()> confirm = {});
  /// Removes what was put and not committed, which may be what filled the disk.
  ~CheckpointStore();
  CheckpointStore(const CheckpointStore&) = delete;
  CheckpointStore& operator=(const CheckpointStore&) = delete;

  /// Of the last checkpoint committed, by this run or an earlier one; empty if there is none.
  const CheckpointNumbers& numbers() const { return last_.numbers; }
  std::vector<std::string> names(const std::string& prefix) const;
  bool contains(const std::string& name) const { return last_.pieces.contains(name); }
  Index size(const std::string& name) const { return piece(name).bytes; }

  /// Fills `bytes` with the whole piece. Throws a usage error unless its size and checksum are right.
  void read(const std::string& name, std::span<std::byte> bytes) const;
  template <class T>
  std::vector<T> read_vector(const std::string& name) const {
    std::vector<T> values(size(name) / sizeof(T));
    read(name, std::as_writable_bytes(std::span(values)));
    return values;
  }

  /// Adds a piece to the next checkpoint. One worker alone gives each name.
  void put(const std::string& name, std::span<const std::byte> bytes, Lifetime lifetime);
  /// Carries a piece over from the last checkpoint without writing it again; false if that has none of this name.
  bool keep(const std::string& name);

  /// Collective. Makes the next checkpoint the last, with worker 0's `numbers`.
  /// Returns the most bytes that any worker wrote for it.
  Index commit(const CheckpointNumbers& numbers);

  /// Collective. How many bytes a second each worker gets to stable storage, when all write at once.
  double measure_write_rate();

  /// For a piece that is whole but makes no sense.
  [[noreturn]] void refuse(const std::string& damage) const { refuse_damaged_checkpoint(directory_, damage); }

 private:
  struct Output {
    std::optional<File> file;
    Index bytes = 0;
  };

  const Piece& piece(const std::string& name) const;
  void remove_unused_files() const;

  Communicator& workers_;
  std::filesystem::path directory_;
  JobIdentity job_;
  std::function<JobIdentity()> confirm_;
  Manifest last_;
  Manifest next_;  ///< this worker's part
  Output passing_;
  Output lasting_;
};

/// Collective.
Manifest broadcast_manifest(Communicator& ranks, const Manifest& mine, int root);

/// Changes nothing. Throws a usage error for the checkpoint of another job, or a damaged one: with `thorough` every
/// piece is read, and without it only the manifest and the sizes of the files. Another job's that holds no pieces
/// counts as none.
std::optional<Manifest> inspect_checkpoint(const std::filesystem::path& directory, const JobIdentity& job,
                                           bool thorough = false);

/// Of the job whose checkpoint is in `directory`; empty if there is none that can be read.
JobIdentity job_of_checkpoint(const std::filesystem::path& directory);

/// Whether `directory` holds a committed checkpoint, of whatever job.
bool has_checkpoint(const std::filesystem::path& directory);

/// The bytes of the checkpoint files in `directory`.
Index checkpoint_bytes_on_disk(const std::filesystem::path& directory);

/// Removes the checkpoint, manifest first, and then the directory unless it holds other files.
void remove_checkpoint(const std::filesystem::path& directory);

}  // namespace eigenstream
