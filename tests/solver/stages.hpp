// One worker on which a test runs single stages of the direct method, and their results as host matrices.
#pragma once

#include "ooc/algebra/accuracy.hpp"
#include "solver/vectors/back_transform.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {

struct StageRig {
  /// `long_side` is 0 for an eigenproblem.
  StageRig(Index n, Index long_side, ScalarType type, const Blocking& blocking)
      : context(test_resources(256 * mebibyte), alone, silent),
        plan{.blocking = blocking},
        solve({context, {.n = n, .type = type, .vectors = n, .long_side = long_side, .left = long_side > 0}, plan}) {}

  /// Of the stored band, whose diagonals are below the main one.
  Dense lower_band(const Band& band) {
    const Index n = solve.problem.n;
    Dense lower(n, n, solve.problem.type);
    band.columns.read(context, [&](Queue& /*queue*/, Range /*rows*/, Range cols, AnyView part) {
      const auto entries = fetch(context, part);
      for (Index j = cols.begin; j < cols.end; ++j) {
        for (Index d = 0; d < part.rows && j + d < n; ++d) lower.set(j + d, j, entries(d, j - cols.begin));
      }
    });
    for (Index j = 0; j < std::ssize(band.diagonals.diagonal); ++j) {
      lower.set(j, j, {band.diagonals.diagonal[j], 0});
      if (j + 1 < n) lower.set(j + 1, j, {band.diagonals.off_diagonal[j], 0});
    }
    return lower;
  }

  /// The matrix that such a band stands for: Hermitian, or for an SVD upper triangular.
  Dense matrix_of(const Dense& lower) const {
    Dense whole = transposed(lower, true);
    for (Index j = 0; !solve.problem.singular() && j < lower.cols(); ++j) {
      for (Index i = j + 1; i < lower.rows(); ++i) whole.set(i, j, lower.get(i, j));
    }
    return whole;
  }

  /// Q·x, with zeros for the rows that x lacks.
  Dense rotate(const Reflectors& reflectors, const Dense& x) {
    Dense result(reflectors.shape.n, x.cols(), x.type());
    const Allocated<OneMatrix> slab(context, result.rows(), result.cols(), x.type());
    Blocking blocking = plan.blocking;
    blocking.slab = x.cols();
    const Workspace scratch(context, 4 * back_transform_bytes(reflectors.shape, blocking, x.type()));
    fill_zero(context.compute(), slab.matrix);
    const double size =
        std::exp2(std::ceil(std::log2(std::ranges::max(column_errors(x, x, std::vector<double>(x.cols()))))));
    context.put(x.times(1 / size).view(), slab.matrix.row_range({0, x.rows()}));
    KeptTriangles none;
    if (reflectors.kept()) apply_reflectors(solve, reflectors, slab.matrix, scratch.memory(), {}, none, 0);
    context.get(slab.matrix, result.view());
    return result.times(size);
  }

  /// The largest column of Q·B·Pᴴ − A, over the largest of A and the accuracy bound.
  double error_of(const Reduced& reduced, const Dense& a) {
    const BySide<Reflectors>& sides = *reduced.rotation;
    const Dense half = rotate(sides.right, transposed(matrix_of(lower_band(reduced.band)), true));
    const Dense whole = rotate(solve.problem.singular() ? sides.left : sides.right, transposed(half, true));
    const auto largest = [&](const Dense& x, double times_a) {
      return std::ranges::max(column_errors(x, a, std::vector<double>(a.cols(), times_a)));
    };
    return largest(whole, 1) / largest(a, 0) / accuracy_bound(a.rows(), a.type());
  }

  SelfCommunicator alone;
  Observer silent;
  Context context;
  SolverPlan plan;
  Solve solve;
};

}  // namespace eigenstream::testing
