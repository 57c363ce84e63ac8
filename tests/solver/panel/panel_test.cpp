// The QR factorization of a panel alone. On a GPU the well-conditioned panels are factored from their Gram matrices.
#include <gtest/gtest.h>

#include "solver/panel/panel.hpp"
#include "tests/solver/stages.hpp"

namespace eigenstream::testing {
namespace {

/// The larger of the errors in Qᴴ·Q = I and in Q·R = A, column by column, in units of ε.
double panel_error(const Dense& a) {
  StageRig rig(a.cols(), a.rows(), a.type(), {});
  const Allocated<OneMatrix> panel(rig.context, a.rows(), a.cols(), a.type());
  const Allocated<QrBuffers> qr(rig.context, a.rows(), a.cols(), a.type());
  rig.context.put(a.view(), panel.matrix);
  qr.factor(rig.context.compute(), panel.matrix);
  Dense r(a.cols(), a.cols(), a.type());
  rig.context.get(panel.matrix.corner(a.cols(), a.cols()), r.view());
  for (Index j = 0; j < r.cols(); ++j) {
    for (Index i = j + 1; i < r.rows(); ++i) r.set(i, j, 0);
  }
  qr.form_q(rig.context.compute(), panel.matrix);
  Dense q(a.rows(), a.cols(), a.type());
  rig.context.get(panel.matrix, q.view());

  double worst = loss_of_orthogonality(q);
  const auto errors = column_errors(product(Op::plain, q, Op::plain, r), a, std::vector<double>(a.cols(), 1));
  const auto norms = column_errors(a, a, std::vector<double>(a.cols()));
  for (Index j = 0; j < a.cols(); ++j) worst = std::max(worst, errors[j] == 0 ? 0 : errors[j] / norms[j]);
  return worst / epsilon_of(a.type());
}

TEST(Panel, FromWellConditionedToSingular) {
  for (const ScalarType type : all_types) {
    for (const Index width : {1, 37, 64, 100}) {
      // Every column is this far from the first, which is on either side of what a Gram matrix can bear.
      for (const double distance : {1e3, 1.0, 0.3, 1e-2, 1e-5, 0.0}) {
        Dense a = gaussian(700, width, type, 1);
        for (Index j = 1; j < width; ++j) {
          const double size = j % 2 == 0 ? 1 : 1e-6;
          for (Index i = 0; i < a.rows(); ++i) a.set(i, j, (a.get(i, 0) + a.get(i, j) * distance) * size);
        }
        EXPECT_LT(panel_error(a), 100) << name_of(type) << ", " << width << " columns, " << distance;
      }
    }
    EXPECT_LT(panel_error(Dense(300, 8, type)), 1);
  }
}

}  // namespace
}  // namespace eigenstream::testing
