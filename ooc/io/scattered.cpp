#include "ooc/io/scattered.hpp"

#include <fmt/core.h>

#include <numeric>

#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

constexpr Index bytes_per_entry = sizeof(ScatteredSource::Entry);
constexpr Index entries_per_read = 2048;

/// Cells are 256 on a side, or as much larger as keeps them few beside the buffer's entries.
int choose_cell_shift(const MatrixInfo& info, Index buffer_capacity) {
  const Index most_cells = buffer_capacity / 4;
  int shift = 8;
  while ((((info.rows - 1) >> shift) + 1) * (((info.cols - 1) >> shift) + 1) > most_cells) ++shift;
  return shift;
}

}  // namespace

// Half of the budget goes to the spool, a quarter to the buffer and its sorted copy, and a quarter to the parser.
ScatteredSource::ScatteredSource(MatrixInfo info, std::optional<Symmetry> symmetry, const ReadOptions& options)
    : info_(std::move(info)),
      symmetry_(symmetry),
      buffer_capacity_(std::clamp<Index>(options.host_bytes / (12 * bytes_per_entry), 1024, 1 << 19)),
      cell_shift_(choose_cell_shift(info_, buffer_capacity_)),
      cell_rows_(((info_.rows - 1) >> cell_shift_) + 1),
      last_runs_(cell_of(info_.rows - 1, info_.cols - 1) + 1),
      spool_(options.host_bytes / 2, options.scratch) {}

void ScatteredSource::add(std::span<const Entry> entries) {
  while (!entries.empty()) {
    const Index count = std::min(std::ssize(entries), buffer_capacity_ - std::ssize(buffer_));
    buffer_.insert(buffer_.end(), entries.begin(), entries.begin() + count);
    entries = entries.subspan(count);
    if (std::ssize(buffer_) == buffer_capacity_) spool_buffer();
  }
}

void ScatteredSource::spool_buffer() {
  std::vector<Index> ends(last_runs_.size() + 1);
  for (const Entry& entry : buffer_) ++ends[cell_of(entry.row, entry.col) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  sorted_.resize(buffer_.size());
  for (const Entry& entry : buffer_) sorted_[ends[cell_of(entry.row, entry.col)]++] = entry;
  buffer_.clear();

  for (Index cell = 0, begin = 0; cell < std::ssize(last_runs_); begin = ends[cell++]) {
    const Run run{spool_.size(), ends[cell] - begin};
    if (run.count == 0) continue;
    spool_.append(std::as_bytes(std::span(&last_runs_[cell], 1)));
    spool_.append(std::as_bytes(std::span(sorted_).subspan(begin, run.count)));
    last_runs_[cell] = run;
  }
}

void ScatteredSource::finish() {
  spool_buffer();
  buffer_.shrink_to_fit();
  sorted_ = std::vector<Entry>();
}

/// In the order of `add`, so that repeated entries round alike under any budget.
template <class Visit>
void ScatteredSource::visit_cell(Index cell, Visit visit) const {
  std::vector<Run> runs;
  for (Run run = last_runs_[cell]; run.count > 0;) {
    runs.push_back(run);
    spool_.read(run.offset, std::as_writable_bytes(std::span(&run, 1)));
  }
  std::vector<Entry> entries;
  for (; !runs.empty(); runs.pop_back()) {
    for (const Range piece : split({0, runs.back().count}, entries_per_read)) {
      entries.resize(piece.size());
      spool_.read(runs.back().offset + Index{sizeof(Run)} + piece.begin * bytes_per_entry,
                  std::as_writable_bytes(std::span(entries)));
      for (const Entry& entry : entries) visit(entry);
    }
  }
}

template <class Visit>
void ScatteredSource::visit_block(Range rows, Range cols, Visit visit) const {
  for (Index j = cols.begin >> cell_shift_; j << cell_shift_ < cols.end; ++j) {
    for (Index i = rows.begin >> cell_shift_; i << cell_shift_ < rows.end; ++i) {
      visit_cell(i + j * cell_rows_, [&](const Entry& entry) {
        if (rows.contains(entry.row) && cols.contains(entry.col)) visit(entry.row, entry.col, entry.value);
      });
    }
  }
}

template <class Visit>
void ScatteredSource::visit_with_mirrors(Range rows, Range cols, Visit visit) const {
  std::vector<Index> given;
  visit_block(rows, cols, [&](Index i, Index j, Complex128 value) {
    if (refusal_) given.push_back(i + j * info_.rows);
    visit(i, j, value);
  });
  if (!symmetry_) return;
  std::ranges::sort(given);
  visit_block(cols, rows, [&, symmetry = *symmetry_](Index j, Index i, Complex128 value) {
    if (i == j) return;
    if (refusal_ && std::ranges::binary_search(given, i + j * info_.rows)) {
      throw usage_error(fmt::format("{} both ({}, {}) and ({}, {})", refusal_->first, i + 1, j + 1, j + 1, i + 1),
                        refusal_->second);
    }
    visit(i, j, reflect(value, symmetry));
  });
}

void ScatteredSource::read(Index row, Index col, AnyView block) const {
  if (block.empty()) return;
  const Range rows{row, row + block.rows};
  const Range cols{col, col + block.cols};
  for (Index j = 0; j < block.cols; ++j) {
    std::fill_n(block({0, block.rows}, {j, j + 1}).data, block.rows * size_of(block.type), std::byte{0});
  }
  dispatch(block.type, [&]<Scalar T>() {
    visit_with_mirrors(rows, cols, [=, typed = block.as<T>()](Index i, Index j, Complex128 value) {
      typed(i - row, j - col) += scalar_cast<T>(value);
    });
  });
}

void ScatteredSource::read_entries(Range rows, Range cols, const VisitEntry& visit) const {
  visit_with_mirrors(rows, cols, std::cref(visit));
}

}  // namespace eigenstream
