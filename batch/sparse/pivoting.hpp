// KLU on the host: the ordering that all systems share, and a solve with its own pivots for any that this fails.
#pragma once

#include <memory>
#include <optional>

#include "batch/sparse/schedule.hpp"
#include "batch/status.hpp"

namespace eigenstream::sparse {

/// One system in host memory, a column each. Only x has the working type: the others are in double precision.
struct HostSystem {
  AnyConstView values;
  AnyConstView rhs;
  AnyView x;
  bool single_values = false;  ///< they were given in single precision, whatever the working type
};

struct Verdict {
  batch::Status status = batch::Status::good;
  double error = 0;  ///< the backward error of a good system
};

/// Any number of threads may use it at once.
class PivotingSolver {
 public:
  virtual ~PivotingSolver() = default;
  virtual Index structural_rank() const = 0;

  /// Foreseen for pivots on the diagonal.
  virtual Index factor_entries() const = 0;

  /// From the pattern alone: a matching that fills the diagonal, block triangular form, and AMD within the blocks.
  virtual Ordering ordering() const = 0;

  /// The same with the matching and the pivots that these values call for. Empty if they are singular, nearly so, or
  /// not finite.
  virtual std::optional<Ordering> ordering_for(View<const Complex128> values) const = 0;

  /// Equilibrates, factors and refines in double precision, and judges the solution as rounded to its type.
  virtual Verdict solve(const Schedule& schedule, const HostSystem& system) const = 0;
};

/// `values` is sorted by place.
std::unique_ptr<PivotingSolver> make_pivoting_solver(Index order, std::vector<PlacedValue> values, Symmetry mirror);

}  // namespace eigenstream::sparse
