// The memory and the time of the vendor method.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "solver/state/cost_model.hpp"

namespace eigenstream {

struct VendorBuffers {
  VendorBuffers(Layout& layout, const ProblemSize& problem)
      : matrix(layout.take(problem.rows(), problem.n, problem.type)),
        values(layout.take(problem.n, 1, real_type_of(problem.type))),
        u(layout.take(problem.long_side, problem.vectors > 0 ? problem.n : 0, problem.type)),
        vh(layout.take(problem.n, problem.singular() ? u.cols : 0, problem.type)) {}

  AnyView matrix;  ///< and then the eigenvectors, or V
  AnyView values;
  AnyView u;
  AnyView vh;
};

/// The workspace of the vendor's routine on a rows × cols matrix.
Index vendor_work(const ProblemSize& problem, DeviceKind kind, Index rows, Index cols, bool vectors);
Index vendor_footprint(const ProblemSize& problem, DeviceKind kind, const Blocking& blocking);

/// Of that routine, whose reduction reads the trailing matrix once for each column.
StageEstimate vendor_stage(const CostModel& model, double rows, double n, bool vectors);
SolverPlan estimate_vendor(const ProblemSize& problem, const Blocking& blocking, const Machine& machine);

}  // namespace eigenstream
