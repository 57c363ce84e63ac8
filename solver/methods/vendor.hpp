// The device memory of the vendor method.
#pragma once

#include "ooc/algebra/algebra.hpp"
#include "solver/state/problem_size.hpp"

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

}  // namespace eigenstream
