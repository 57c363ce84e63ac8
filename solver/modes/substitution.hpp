// Triangular solves with a supernodal factor, on all threads. Eight vectors are interleaved, so an entry of the factor
// is read once for all of them. The elimination tree is cut into branches, whatever the number of threads, and each
// keeps what it owes to the rows above it in rows of its own, which its parent collects.
#pragma once

#include <vector>

#include "ooc/device/device.hpp"

namespace eigenstream {

/// The pattern of L in P·F·Pᵀ = L·Lᴴ. A supernode is a dense block by columns, whose rows ascend from its own columns.
/// Each list of starts ends with the total.
struct Supernodes {
  Index count = 0;
  const Index* col_starts = nullptr;
  const Index* row_starts = nullptr;
  const Index* value_starts = nullptr;
  const Index* rows = nullptr;
  const Index* order = nullptr;  ///< row i of P·x is row order[i] of x
};

class Substitution {
 public:
  /// The pattern's arrays outlive it.
  explicit Substitution(const Supernodes& pattern);

  /// The most host memory that it holds.
  Index bytes(ScalarType type) const;

  /// x ← L⁻¹·P·x, or its adjoint. L's `values` have the type of x, which is a double-precision one.
  void solve(Op op, const void* values, AnyView x);

 private:
  struct Branch {
    Range members;    ///< in `members_`, where they ascend
    Range collected;  ///< its children's rows, counted from the first after the vectors' own
  };

  template <Scalar T>
  void sweep(Op op, const T* values);

  Supernodes pattern_;
  Index order_;
  Index tallest_ = 0;
  std::vector<Index> members_;
  std::vector<Branch> branches_;
  std::vector<Range> levels_;         ///< of the branches, none of which waits for another; the leaves first
  std::vector<std::int32_t> places_;  ///< where the forward solve adds to each of the pattern's rows
  std::vector<std::int32_t> onward_;  ///< where a parent adds each row that it collects
  std::vector<double> work_;
};

}  // namespace eigenstream
