// Arrays in files, whose leading axes count items in C order. They are read and written as the matrix whose column k
// holds item k row by row, so that a run of items is a block of columns.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "ooc/io/binary/npy.hpp"
#include "ooc/io/input/array.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream::batch {

using eigenstream::format_shape;

/// An input of any format. info() is the (rows·cols) × count matrix, and read() gives its blocks.
class StackFile final : public Source {
 public:
  enum class Leading : std::uint8_t { one, several };

  /// An array of fewer than three dimensions has ones appended: (count, n) is count items of n × 1. One of more than
  /// three is refused unless `several` axes may lead, which are then all but two.
  explicit StackFile(const std::string& input, const ReadOptions& options = {}, Leading leading = Leading::one);

  /// Takes an array of one or two dimensions as a single item instead.
  void as_one_item();

  /// Takes so many axes as the leading ones instead, if that leaves an item at most two.
  void lead_with(Index axes);

  /// With the leading axes first.
  const std::vector<Index>& shape() const { return shape_; }
  std::vector<Index> leading_shape() const { return {shape_.begin(), shape_.begin() + leading_}; }
  Index count() const { return info_.cols; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }

  /// Whether the file's last axes count the items.
  bool has_pages() const { return has_pages_; }

  /// Those of shape()'s first axis, if the file has any.
  std::vector<std::string> labels() const {
    return has_pages_ || leading_ > 1 ? std::vector<std::string>{} : array_.info.row_labels;
  }

  const MatrixInfo& info() const override { return info_; }
  void read(Index entry, Index item, AnyView block) const override;

  /// The same on the calling thread's OpenMP team, in the parts that the file gives fastest.
  void read_in_parts(Index entry, Index item, AnyView block) const;

 private:
  void read_stored(Index entry, Index item, AnyView block) const;
  void read_transposed(Index entry, Index item, AnyView block) const;

  StoredArray array_;
  bool has_pages_;
  std::vector<Index> shape_;
  Index leading_ = 0;
  Index rows_ = 0;
  Index cols_ = 0;
  FileLayout layout_;  ///< a column for each item, with its entries in the file's order
  MatrixInfo info_;
};

/// A .npy file in C order, with a checksum of what has been written.
class StackWriter final : public NpySink {
 public:
  /// The array's leading axes, of which it may have none, hold `count` items.
  StackWriter(const std::filesystem::path& path, const ArrayForm& form, Index count, Start start = Start::fresh);

  /// Whole items from `item` on, for a file of any type.
  void write_items(Index item, std::span<const std::byte> bytes) { write_bytes(item * item_bytes_, bytes); }

  /// Of all that this writer has written. Checksums add up, however the items were divided among writers and blocks.
  std::uint64_t checksum() const { return checksum_; }
  /// That of these items, as the file has them.
  std::uint64_t stored_checksum(Range items) const;
  /// Takes an item out of the checksum before it is written again.
  void retract(Index item) { checksum_ -= stored_checksum({item, item + 1}); }

 private:
  void write_bytes(Index offset, std::span<const std::byte> bytes) override;

  Index item_bytes_ = 0;
  std::uint64_t checksum_ = 0;
};

}  // namespace eigenstream::batch
