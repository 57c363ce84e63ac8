// Symbolic elimination row by row, with each update placed in the earliest level that its operands allow.
#include "batch/sparse/schedule.hpp"

#include <numeric>
#include <queue>

#include "ooc/core/error.hpp"

namespace eigenstream::sparse {
namespace {

class ProgramBuilder {
 public:
  Index size() const { return std::ssize(terms_); }

  /// Places all the terms of one target, a level each, after everything that has read the target so far.
  void update(std::vector<Term>& terms, bool invert = false) {
    if (terms.empty()) return;
    const Slot target = terms.front().target;
    const auto earliest = [&](const Term& term) {
      return std::max({slots_[term.left].written, slots_[term.pivot].written, slots_[term.right].written});
    };
    std::ranges::sort(terms, {}, earliest);
    if (invert) terms.back().target |= Term::then_invert;
    std::uint32_t level = std::max(slots_[target].written, slots_[target].read);
    for (const Term& term : terms) {
      level = std::max(level, earliest(term));
      terms_.push_back(term);
      levels_.push_back(level++);
      slots_[term.right].read = std::max(slots_[term.right].read, level);
    }
    slots_[target].written = level;
    terms.clear();
  }

  void extend(Index slot_count) { slots_.resize(slot_count); }

  Schedule::Program finish() const {
    Schedule::Program program;
    if (terms_.empty()) return program;
    program.starts.resize(std::ranges::max(levels_) + 4);
    for (const std::uint32_t level : levels_) ++program.starts[level + 1];
    std::partial_sum(program.starts.begin(), program.starts.end(), program.starts.begin());
    program.terms.resize(terms_.size());
    auto next = program.starts;
    for (std::size_t k = 0; k < terms_.size(); ++k) program.terms[next[levels_[k]]++] = terms_[k];
    return program;
  }

 private:
  /// The first levels that follow a slot's last write, and its last use as a right operand. No other operand is ever
  /// written after it is read.
  struct Uses {
    std::uint32_t written = 0;
    std::uint32_t read = 0;
  };

  std::vector<Uses> slots_;
  std::vector<Term> terms_;
  std::vector<std::uint32_t> levels_;
};

/// Rows and columns are counted in the order of elimination.
class Elimination {
 public:
  Elimination(Schedule& schedule, const Ordering& ordering)
      : schedule_(schedule),
        blocks_(ordering.block_starts),
        step_of_col_(schedule.order()),
        slot_of_col_(schedule.order()),
        seen_in_row_(schedule.order(), -1),
        col_of_slot_(1 + schedule.order()),
        row_starts_{narrow<Slot>(col_of_slot_.size())} {
    for (std::int32_t k = 0; k < schedule.order(); ++k) step_of_col_[ordering.cols[k]] = k;
  }

  void write_programs(Index most_terms) {
    for (std::size_t block = 0; block + 1 < blocks_.size(); ++block) {
      for (std::int32_t i = blocks_[block]; i < blocks_[block + 1]; ++i) {
        find_fill(i, blocks_[block + 1]);
        eliminate(i);
        if (factor_.size() + std::ssize(col_of_slot_) > most_terms) return;
      }
    }
    schedule_.vector = row_starts_.back();
    schedule_.factor = factor_.finish();
    schedule_.solve = substitutions();
  }

 private:
  Slot pivot(std::int32_t i) const { return schedule_.rows[i].pivot; }
  std::span<Contribution> contributions(std::int32_t i) const {
    const PivotRow& row = schedule_.rows[i];
    return std::span(schedule_.contributions).subspan(row.begin, row.end - row.begin);
  }

  /// Gives row i its slots, by ascending column. Columns beyond the row's block are never eliminated with.
  void find_fill(std::int32_t i, std::int32_t block_end) {
    std::priority_queue<std::int32_t, std::vector<std::int32_t>, std::greater<>> cols;
    const auto note = [&](std::int32_t j) {
      if (std::exchange(seen_in_row_[j], i) != i) cols.push(j);
    };
    note(i);
    for (const Contribution& part : contributions(i)) note(step_of_col_[part.col]);
    upper_ends_.emplace_back();
    while (!cols.empty()) {
      const std::int32_t k = cols.top();
      cols.pop();
      slot_of_col_[k] = narrow<Slot>(col_of_slot_.size());
      col_of_slot_.push_back(k);
      if (k < block_end) upper_ends_[i] = slot_of_col_[k] + 1;
      if (k >= i) continue;
      for (Slot right = pivot(k) + 1; right < upper_ends_[k]; ++right) note(col_of_slot_[right]);
    }
    row_starts_.push_back(narrow<Slot>(col_of_slot_.size()));
    schedule_.rows[i].pivot = slot_of_col_[i];
    for (Contribution& part : contributions(i)) part.slot = slot_of_col_[step_of_col_[part.col]];
  }

  void eliminate(std::int32_t i) {
    const Slot first = row_starts_[i];
    factor_.extend(row_starts_.back());
    pending_.resize(std::max<std::size_t>(pending_.size(), upper_ends_[i] - first));
    for (Slot slot = first; slot < upper_ends_[i]; ++slot) {
      std::vector<Term>& terms = pending_[slot - first];
      if (slot == pivot(i) && terms.empty()) terms.push_back({.target = slot});
      factor_.update(terms, slot == pivot(i));
      if (slot >= pivot(i)) continue;
      const std::int32_t k = col_of_slot_[slot];
      for (Slot right = pivot(k) + 1; right < upper_ends_[k]; ++right) {
        const Slot target = slot_of_col_[col_of_slot_[right]];
        pending_[target - first].push_back({target, slot, pivot(k), right});
      }
    }
  }

  /// Leaves each unknown in the vector, but for the factor of its inverted pivot.
  Schedule::Program substitutions() const {
    ProgramBuilder solve;
    solve.extend(schedule_.vector + schedule_.order());
    std::vector<Term> terms;
    const auto gather = [&](std::int32_t i, Slot begin, Slot end) {
      for (Slot slot = begin; slot < end; ++slot) {
        const std::int32_t j = col_of_slot_[slot];
        terms.push_back({schedule_.vector + i, slot, pivot(j), schedule_.vector + j});
      }
    };
    for (std::size_t block = blocks_.size() - 1; block > 0; --block) {
      for (std::int32_t i = blocks_[block - 1]; i < blocks_[block]; ++i) {
        gather(i, row_starts_[i], pivot(i));
        gather(i, upper_ends_[i], row_starts_[i + 1]);
        solve.update(terms);
      }
      for (std::int32_t i = blocks_[block] - 1; i >= blocks_[block - 1]; --i) {
        gather(i, pivot(i) + 1, upper_ends_[i]);
        solve.update(terms);
      }
    }
    return solve.finish();
  }

  Schedule& schedule_;
  const std::vector<std::int32_t>& blocks_;
  std::vector<std::int32_t> step_of_col_;
  std::vector<Slot> slot_of_col_;  ///< in the current row
  std::vector<std::int32_t> seen_in_row_;
  std::vector<std::int32_t> col_of_slot_;
  std::vector<Slot> row_starts_;
  std::vector<Slot> upper_ends_;            ///< where each row leaves its block
  std::vector<std::vector<Term>> pending_;  ///< for each slot of the current row
  ProgramBuilder factor_;
};

}  // namespace

Schedule::Schedule(std::span<const PlacedValue> values, Symmetry symmetry, const Ordering& ordering, Index most_terms)
    : rows(ordering.rows.size()), contributions(values.size()), mirror(symmetry) {
  std::vector<std::int32_t> lengths(rows.size());
  for (const PlacedValue& value : values) ++lengths[value.row];
  std::vector<std::int32_t> next(rows.size());
  for (std::int32_t k = 0, begin = 0; k < order(); begin = rows[k++].end) {
    const std::int32_t row = ordering.rows[k];
    rows[k] = {begin, begin + lengths[row], row, ordering.cols[k]};
    next[row] = begin;
  }
  for (const PlacedValue& value : values)
    contributions[next[value.row]++] = {value.value, value.col, 0, value.mirrored};
  Elimination(*this, ordering).write_programs(most_terms);
}

ScheduleView Schedule::view() const {
  const auto levels = [](const Program& program) {
    return Levels{program.terms.data(), program.starts.data(), narrow(program.level_count())};
  };
  return {rows.data(), contributions.data(), levels(factor), levels(solve), narrow(order()), vector, mirror};
}

}  // namespace eigenstream::sparse
