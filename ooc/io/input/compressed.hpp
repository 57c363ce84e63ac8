// A sparse matrix in the caller's memory, as a source.
#pragma once

#include <span>

#include "ooc/io/source.hpp"

namespace eigenstream {

/// Indices of 32 or of 64 bits.
class IndexList {
 public:
  IndexList(std::span<const Index> indices) : wide_(indices.data()), size_(std::ssize(indices)) {}
  IndexList(std::span<const std::int32_t> indices) : narrow_(indices.data()), size_(std::ssize(indices)) {}

  Index size() const { return size_; }
  Index operator[](Index k) const { return narrow_ != nullptr ? narrow_[k] : wide_[k]; }

 private:
  const Index* wide_ = nullptr;
  const std::int32_t* narrow_ = nullptr;
  Index size_;
};

/// Row i has the entries from starts[i] to starts[i + 1], in any order; repeated ones add up.
struct CompressedRows {
  IndexList starts;
  IndexList cols;
  AnyConstView values;  ///< one column
};

/// A square matrix in compressed rows, counted from 0, with both triangles. The arrays must outlive the source.
class CompressedRowsSource final : public Source {
 public:
  /// Throws a usage error for arrays that do not fit together.
  explicit CompressedRowsSource(const CompressedRows& rows, int threads = 1, std::string name = "the matrix");

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override;
  void read_entries(Range rows, Range cols, const VisitEntry& visit) const override;
  const CompressedRows* compressed_rows() const override { return &rows_; }

 private:
  CompressedRows rows_;
  MatrixInfo info_;
};

}  // namespace eigenstream
