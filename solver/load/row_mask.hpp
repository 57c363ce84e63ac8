// The rows of a matrix that are missing in every column, as land is in the snapshots of a sea.
#pragma once

#include <memory>

#include "ooc/comm/communicator.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// A missing entry is NaN. The sources and sinks that a mask makes need it, and what they wrap, to outlive them.
class RowMask {
 public:
  /// Collective: the workers read the first column between them. The other columns are compared with it as they are
  /// read.
  RowMask(Communicator& workers, const Source& matrix, int threads);

  Index left_out() const { return kept_.empty() ? 0 : rows_ - std::ssize(kept_); }

  /// The place among all rows of one that is kept.
  Index place_of(Index kept_row) const { return kept_.empty() ? kept_row : kept_[kept_row]; }

  /// The kept rows of a result, whatever it holds. One of another height is returned as it is.
  std::unique_ptr<Source> kept_rows(std::unique_ptr<Source> result) const;

  // These three are null if no row is left out.

  /// The kept rows of the matrix. A read throws a usage error at any other missing entry.
  std::unique_ptr<Source> without_missing(const Source& matrix) const;

  /// All rows, with NaN in those that are left out.
  std::unique_ptr<Source> with_missing(const Source& kept) const;

  /// Takes the kept rows, and writes all to `sink`.
  std::unique_ptr<Sink> with_missing(Sink& sink) const;

 private:
  class KeptRows;
  class AllRows;
  class AllRowsSink;

  /// These kept rows and the missing ones before each, or after the last of all. Disjoint ranges stay disjoint.
  Range span_of(Range kept) const;

  /// The kept rows among these.
  Range kept_in(Range rows) const;

  /// Fills `all`, which begins at the row `first`, from the kept rows in it.
  void spread(AnyConstView kept, Index first, AnyView all) const;

  Index rows_;
  std::vector<std::int32_t> kept_;  ///< empty if all are
};

}  // namespace eigenstream
