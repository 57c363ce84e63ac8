// What is worked out once for all sparse systems of one pattern: the ordering, the pivots and the level schedule.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "batch/sparse/footprint.hpp"
#include "ooc/core/units.hpp"
#include "ooc/io/layout.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

namespace sparse {
class PivotingSolver;
struct Schedule;
}  // namespace sparse

/// Where each of a system's values belongs. Values that share a place add up.
struct SparsePattern {
  struct Place {
    std::int32_t row = 0;  ///< from 0
    std::int32_t col = 0;
    auto operator<=>(const Place&) const = default;
  };

  Index order = 0;
  std::vector<Place> places;
  std::optional<Symmetry> mirror;  ///< set when a value off the diagonal stands for its mirror image too
};

/// A worker's host budget, and the systems that are to be solved within it.
struct SparseBudget {
  Index host_bytes = 0;
  bool complex = false;
  Index sides = 1;
};

/// Lives in host memory and never changes, so it serves any number of solves, contexts and threads.
class SparseAnalysis {
 public:
  /// Each column of `samples` holds one system's values. The first regular one chooses the pivots; without one, the
  /// pattern alone does. A schedule that would take more than half of the budget to make, or 1 GiB without one, is left
  /// out, and KLU then solves every system. Throws a usage error for a bad pattern, for a budget that KLU would
  /// exceed, and in a build without SuiteSparse.
  explicit SparseAnalysis(const SparsePattern& pattern, const Source* samples = nullptr,
                          std::optional<SparseBudget> budget = {});

  Index order() const { return footprint_.order; }
  Index value_count() const { return value_count_; }

  /// Below the order, every system is singular.
  Index structural_rank() const;

  const sparse::Footprint& footprint() const { return footprint_; }
  const sparse::Schedule& schedule() const { return *schedule_; }
  const sparse::PivotingSolver& pivoting() const { return *pivoting_; }

 private:
  sparse::Footprint footprint_;
  Index value_count_;
  std::shared_ptr<const sparse::PivotingSolver> pivoting_;
  std::shared_ptr<const sparse::Schedule> schedule_;
};

/// Throws a usage error unless a column of `values` has that many.
void check_value_count(const MatrixInfo& values, Index value_count);

}  // namespace eigenstream
