// Sequences of bytes that can be read at any offset: part of a file, or what a parser has put aside.
#pragma once

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "ooc/io/file.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// A system call costs as much as copying this, so smaller gaps are read and thrown away.
constexpr Index call_bytes = 4096;

/// Where some of a sequence's bytes are to go.
struct ByteRun {
  Index offset;
  std::span<std::byte> bytes;

  Index end() const { return offset + std::ssize(bytes); }
};

class Bytes {
 public:
  virtual ~Bytes() = default;
  /// Several threads may read at once.
  virtual void read(Index offset, std::span<std::byte> bytes) const = 0;
  /// The runs ascend, and do not overlap.
  virtual void read_runs(std::span<const ByteRun> runs) const {
    for (const ByteRun& run : runs) read(run.offset, run.bytes);
  }
  /// Says that these bytes will soon be read, so that a disk can fetch many pieces at once.
  virtual void expect(Index /*offset*/, Index /*count*/) const {}

  /// As Source's.
  virtual bool close_between_reads() { return false; }
  /// A file that is closed between reads stays open as long as the result lives.
  virtual std::shared_ptr<const File> hold() const { return {}; }
};

/// A file from `start` on.
class FileBytes final : public Bytes {
 public:
  FileBytes(File file, Index start);
  void read(Index offset, std::span<std::byte> bytes) const override;
  void read_runs(std::span<const ByteRun> runs) const override;
  void expect(Index offset, Index count) const override;
  bool close_between_reads() override;
  std::shared_ptr<const File> hold() const override;

 private:
  void request(Index offset, Index count) const;

  std::filesystem::path path_;
  std::shared_ptr<const File> kept_open_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const File> reopened_;
  Index start_;
  mutable std::vector<std::atomic<bool>> requested_;  ///< by window; empty for a file too large for the page cache
};

/// Bytes that must outlive it.
class MemoryBytes final : public Bytes {
 public:
  explicit MemoryBytes(std::span<const std::byte> bytes) : bytes_(bytes) {}
  void read(Index offset, std::span<std::byte> bytes) const override {
    std::copy_n(bytes_.data() + offset, bytes.size(), bytes.data());
  }

 private:
  std::span<const std::byte> bytes_;
};

/// Grows by appending: in memory up to a budget, and from there on in a nameless scratch file.
class SpooledBytes final : public Bytes {
 public:
  /// An empty `scratch` stands for the system's temporary directory.
  SpooledBytes(Index memory_bytes, std::filesystem::path scratch);

  /// Where a spool with this much memory puts so many bytes.
  static DecodedSize plan(Index memory_bytes, Index bytes);

  Index size() const { return size_; }
  void append(std::span<const std::byte> bytes);
  void read(Index offset, std::span<std::byte> bytes) const override;

 private:
  Index memory_bytes_;
  std::filesystem::path scratch_;
  std::vector<std::vector<std::byte>> pages_;
  std::optional<File> overflow_;
  Index size_ = 0;
};

}  // namespace eigenstream
