// The errors in one item of batch svd, eig, solve or inverse, measured in full with the host's BLAS and LAPACK.
#pragma once

#include "batch/options.hpp"
#include "jobs/batch/audit.hpp"

namespace eigenstream {

struct ItemKind {
  batch::Problem problem;
  Index rows;
  Index cols;
  Index sides;  ///< the columns of a solution or an inverse
  ScalarType type;
  bool vectors;
  Part triangle;
  bool overlap;

  /// What `measure` takes.
  Index work_bytes() const;

  /// As ItemAudit's. The operands are A and B, and then u, vh, s; or vectors, values; or x; all row by row.
  ItemErrors measure(std::span<const AnyConstView> operands) const;
};

}  // namespace eigenstream
