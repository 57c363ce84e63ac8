// Single-precision products on the half-precision units, against BLAS in double precision.
#include <gtest/gtest.h>

#include "ooc/algebra/cuda/split_product.hpp"
#include "tests/solver/stages.hpp"

namespace eigenstream::testing {
namespace {

/// The largest column of the error, over the largest of the product.
double split_error(Op op_a, const Dense& a, Op op_b, const Dense& b, Index scratch_bytes) {
  const Dense expected = product(op_a, a, op_b, b);
  StageRig rig(1, 0, a.type(), {});
  const Allocated<OneMatrix> x(rig.context, a.rows(), a.cols(), a.type());
  const Allocated<OneMatrix> y(rig.context, b.rows(), b.cols(), a.type());
  const Allocated<OneMatrix> z(rig.context, expected.rows(), expected.cols(), a.type());
  const Workspace scratch(rig.context, scratch_bytes);
  Dense found = expected.as(a.type());
  rig.context.put(a.view(), x.matrix);
  rig.context.put(b.view(), y.matrix);
  rig.context.put(found.view(), z.matrix);
  EXPECT_TRUE(cuda::multiply_split(rig.context.compute(), {op_a, op_b, -2, x.matrix, y.matrix, 1, z.matrix},
                                   scratch.memory(), 0));
  rig.context.get(z.matrix, found.view());
  const auto largest = [&](const Dense& left, double times) {
    return std::ranges::max(column_errors(left, expected, std::vector<double>(expected.cols(), times)));
  };
  return largest(found, -1) / largest(expected, 0) / 2;
}

TEST(SplitProduct, GradedAndPositiveOperandsInEveryOrientation) {
  if (test_resources().kind != DeviceKind::cuda) GTEST_SKIP() << "needs a GPU";
  for (const ScalarType type : {ScalarType::float32, ScalarType::complex64}) {
    for (const bool positive : {false, true}) {
      Dense a = gaussian(601, 1301, type, 1);
      Dense b = gaussian(1301, 555, type, 2);
      // Each term's two factors are of opposite sizes, far beyond the range of a half, and one term is zero.
      for (Index k = 0; k < a.cols(); ++k) {
        const double size = std::pow(10.0, k % 25 - 12);
        const auto shaped = [&](Complex128 entry) {
          return positive ? Complex128{std::fabs(entry.re), entry.im} : entry;
        };
        for (Index i = 0; i < a.rows(); ++i) a.set(i, k, shaped(a.get(i, k)) * (k == 3 ? 0 : size));
        for (Index j = 0; j < b.cols(); ++j) b.set(k, j, shaped(b.get(k, j)) * (1e-7 / size));
      }
      for (int turn = 0; turn < 4; ++turn) {
        const Op op_a = turn % 2 == 0 ? Op::plain : Op::adjoint;
        const Op op_b = turn / 2 == 0 ? Op::plain : Op::adjoint;
        const Index scratch = (turn == 0 || turn == 3 ? 4 : 64) * mebibyte;
        EXPECT_LT(split_error(op_a, op_a == Op::plain ? a : transposed(a, true), op_b,
                              op_b == Op::plain ? b : transposed(b, true), scratch),
                  positive ? 8e-6 : 2e-6)
            << name_of(type) << " " << turn;
      }
    }
  }
}

}  // namespace
}  // namespace eigenstream::testing
