// A sparse matrix in the caller's memory, as a source.
#pragma once

#include <span>

#include "ooc/io/source.hpp"

namespace eigenstream {

/// A square matrix in compressed rows, counted from 0, with both triangles. The arrays must outlive the source.
class CompressedRowsSource final : public Source {
 public:
  /// Row i has the entries from starts[i] to starts[i + 1], in any order; repeated ones add up. `values` is one column.
  /// Throws a usage error for arrays that do not fit together.
  CompressedRowsSource(std::span<const Index> starts, std::span<const Index> cols, AnyConstView values);

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override;
  void read_entries(Range rows, Range cols, const VisitEntry& visit) const override;

 private:
  std::span<const Index> starts_;
  std::span<const Index> cols_;
  AnyConstView values_;
  MatrixInfo info_;
};

}  // namespace eigenstream
