// Where matrices come from and go to, block by block: files, the gallery or a caller's memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ooc/core/view.hpp"

namespace eigenstream {

/// The bytes in which a process keeps an input that it cannot read in place.
struct DecodedSize {
  Index memory = 0;
  Index scratch = 0;

  DecodedSize operator+(DecodedSize other) const { return {memory + other.memory, scratch + other.scratch}; }
};

struct MatrixInfo {
  std::string name;    ///< as the user wrote it, for messages
  std::string format;  ///< such as "npy" or "gallery"
  Index rows = 0;
  Index cols = 0;
  ScalarType type = ScalarType::float64;  ///< the natural working type: double for text and integers
  bool hermitian = false;  ///< by construction, as when one triangle is stored, so the other need not be compared
  std::vector<std::string> row_labels;  ///< empty, or one per row
  std::string storage;                  ///< how the file was understood, for people
  std::vector<Index> dimensions;        ///< of the stored array, where the format has a list of them
  DecodedSize decoded;
  bool sparse = false;  ///< read_entries takes time in the entries that are listed, and not in the block's area
  Index listed = 0;     ///< about how many entries those are, where the reader knows
  double rounding = 0;  ///< an entry's absolute error, where the entries had less precision before they were stored
};

/// The direction in which a file's entries follow one another. Blocks that are long that way are read fastest.
enum class Grain : std::uint8_t { none, columns, rows };

using VisitEntry = std::function<void(Index row, Index col, Complex128 value)>;

struct CompressedRows;

class Source {
 public:
  virtual ~Source() = default;
  virtual const MatrixInfo& info() const = 0;

  /// Fills `block` with the entries from (row, col) on, converted to the block's type, which is complex if the
  /// source is. Any block may be asked for, in any order, by several threads at once; a call uses one thread.
  virtual void read(Index row, Index col, AnyView block) const = 0;

  /// The same for the matrix's adjoint. A source whose grain runs along its rows gives that without a transposition.
  virtual void read_adjoint(Index row, Index col, AnyView block) const;

  /// The same for a block that is to stay sparse: its entries in any order. Repeated ones add up, and zeros may be
  /// left out.
  virtual void read_entries(Range rows, Range cols, const VisitEntry& visit) const;

  /// The matrix itself if it is in host memory, so that a device can fetch it directly.
  virtual AnyConstView entries() const { return {}; }

  /// Likewise for a sparse matrix, whose arrays several threads can then read at once. Null for any other.
  virtual const CompressedRows* compressed_rows() const { return nullptr; }

  /// Only speed depends on it. A source that wraps another should pass it on, and read_adjoint too.
  virtual Grain grain(Range /*rows*/, Range /*cols*/) const { return Grain::none; }

  /// Holds no file open between reads from now on, for a job with more inputs than a process has descriptors. Returns
  /// false, and changes nothing, unless the source reads a file in place.
  virtual bool close_between_reads() { return false; }
};

class Sink {
 public:
  virtual ~Sink() = default;

  /// Stores `block` from (row, col) on. Blocks are disjoint, and come in any order from any thread.
  virtual void write(Index row, Index col, AnyConstView block) = 0;

  /// Makes everything written so far durable.
  virtual void flush() {}

  /// The matrix itself if it is in host memory, so that a device can write to it directly.
  virtual AnyView memory() { return {}; }

  /// Whether write() calls CUDA, which work on a GPU's queue may not do.
  virtual bool calls_gpu() const { return false; }
};

/// to ← from, converting the scalar type. The shapes agree.
void convert(AnyConstView from, AnyView to);

/// A matrix in the caller's memory, which must outlive the source.
class MemorySource final : public Source {
 public:
  explicit MemorySource(AnyConstView matrix);
  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override;
  AnyConstView entries() const override { return matrix_; }

 private:
  AnyConstView matrix_;
  MatrixInfo info_;
};

class MemorySink final : public Sink {
 public:
  explicit MemorySink(AnyView matrix) : matrix_(matrix) {}
  void write(Index row, Index col, AnyConstView block) override;
  AnyView memory() override { return matrix_; }

 private:
  AnyView matrix_;
};

}  // namespace eigenstream
