// A matrix given entry by entry in any order, kept within a memory budget and read as dense blocks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ooc/io/bytes.hpp"
#include "ooc/io/layout.hpp"
#include "ooc/io/read_options.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// The matrix is cut into a bounded number of square cells. Entries gather in a buffer; when it fills they are spooled
/// cell by cell, and each cell's runs are chained, so that memory does not grow with the number of entries.
class ScatteredSource final : public Source {
 public:
  struct Entry {
    std::int32_t row;  ///< from 0
    std::int32_t col;
    Complex128 value;
  };

  /// With a symmetry, each entry off the diagonal stands for its mirror image too.
  ScatteredSource(MatrixInfo info, std::optional<Symmetry> symmetry, const ReadOptions& options);

  static DecodedSize plan(Index entries, const ReadOptions& options) {
    return SpooledBytes::plan(options.host_bytes / 2, entries * Index{sizeof(Entry)});
  }

  /// The entries lie inside the matrix. Repeated ones add up.
  void add(std::span<const Entry> entries);
  /// Comes between the last `add` and the first `read`.
  void finish();

  /// Makes `read` throw if it meets an entry together with its mirror image. The message is `prefix`, the place, `fix`.
  void refuse_mirror_pairs(std::string prefix, std::string fix) { refusal_ = {std::move(prefix), std::move(fix)}; }

  const MatrixInfo& info() const override { return info_; }
  void read(Index row, Index col, AnyView block) const override;
  void read_entries(Range rows, Range cols, const VisitEntry& visit) const override;

 private:
  /// In the spool, a run's entries follow the Run that locates the cell's previous one.
  struct Run {
    Index offset = 0;
    Index count = 0;
  };

  Index cell_of(Index row, Index col) const { return (row >> cell_shift_) + (col >> cell_shift_) * cell_rows_; }
  void spool_buffer();
  template <class Visit>
  void visit_cell(Index cell, Visit visit) const;
  template <class Visit>
  void visit_block(Range rows, Range cols, Visit visit) const;
  template <class Visit>
  void visit_with_mirrors(Range rows, Range cols, Visit visit) const;

  MatrixInfo info_;
  std::optional<Symmetry> symmetry_;
  std::optional<std::pair<std::string, std::string>> refusal_;
  Index buffer_capacity_;
  int cell_shift_;
  Index cell_rows_;
  std::vector<Entry> buffer_;
  std::vector<Entry> sorted_;
  std::vector<Run> last_runs_;
  SpooledBytes spool_;
};

}  // namespace eigenstream
