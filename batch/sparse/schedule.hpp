// A sparse LU factorization and its solve with fixed pivots, written out as levels of independent updates.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ooc/io/layout.hpp"

namespace eigenstream::sparse {

/// An index into a system's work array. That holds a zero, an exponent for each row, the factors row by row, a
/// vector and a probe of the same length: the busiest slots come last.
using Slot = std::uint32_t;

/// target −= left·pivot·right. Pivots are stored inverted and nothing else is scaled, so that elimination and both
/// substitutions have this one form, and a level needs no second phase to divide.
struct alignas(16) Term {
  static constexpr Slot then_invert = Slot{1} << 31;  ///< on the target of a pivot's last term
  Slot target = 0;
  Slot left = 0;
  Slot pivot = 0;
  Slot right = 0;
};

/// One of a system's values, as a part of a row.
struct alignas(16) Contribution {
  std::int32_t value = 0;
  std::int32_t col = 0;
  Slot slot = 0;
  bool mirrored = false;
};

/// A step of the elimination.
struct PivotRow {
  std::int32_t begin = 0;  ///< its contributions
  std::int32_t end = 0;
  std::int32_t row = 0;
  std::int32_t col = 0;
  Slot pivot = 0;
};

/// No two terms of a level share a target, and none reads another's.
struct Levels {
  const Term* terms = nullptr;
  const std::uint32_t* starts = nullptr;  ///< the last is given three times, for a reader that looks ahead
  int count = 0;
};

/// A schedule in host or device memory.
struct ScheduleView {
  const PivotRow* rows = nullptr;
  const Contribution* contributions = nullptr;
  Levels factor;
  Levels solve;
  int order = 0;
  Slot vector = 0;  ///< its first slot
  Symmetry mirror = Symmetry::symmetric;
};

/// The rows and columns in the order of elimination, which makes the matrix block upper triangular.
struct Ordering {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> cols;
  std::vector<std::int32_t> block_starts;
};

/// A contribution before it has a slot.
struct PlacedValue {
  std::int32_t row = 0;
  std::int32_t col = 0;
  std::int32_t value = 0;
  bool mirrored = false;

  /// Rises by column, and by row within each.
  Index place() const { return Index{col} << 32 | row; }
};

struct Schedule {
  struct Program {
    std::vector<Term> terms;
    std::vector<std::uint32_t> starts{0, 0, 0};

    Index level_count() const { return std::ssize(starts) - 3; }
  };

  /// Leaves the programs empty if they would have more than `most_terms`.
  Schedule(std::span<const PlacedValue> values, Symmetry symmetry, const Ordering& ordering, Index most_terms);

  bool has_programs() const { return !factor.terms.empty(); }
  Index order() const { return std::ssize(rows); }
  Index slot_count() const { return vector + 2 * order(); }
  Index factor_entries() const { return vector - 1 - order(); }
  Index program_bytes() const { return (std::ssize(factor.terms) + std::ssize(solve.terms)) * Index{sizeof(Term)}; }
  ScheduleView view() const;

  std::vector<PivotRow> rows;
  std::vector<Contribution> contributions;
  Program factor;
  Program solve;
  Slot vector = 0;
  Symmetry mirror;
};

}  // namespace eigenstream::sparse
