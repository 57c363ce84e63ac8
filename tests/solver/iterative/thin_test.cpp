// The products of a long basis with a thin block, against the BLAS in double precision.
#include "solver/iterative/thin.hpp"

#include <gtest/gtest.h>

#include "ooc/algebra/accuracy.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

struct ThinBuffers {
  ThinBuffers(Layout& layout, Index rows, Index cols, Index width, ScalarType type)
      : basis(layout.take(rows, cols, type)),
        block(layout.take(rows, width, type)),
        small(layout.take(cols, width, type)) {}

  AnyView basis;
  AnyView block;
  AnyView small;
};

TEST(ThinProducts, AnyShapeAndType) {
  SelfCommunicator alone;
  Observer silent;
  Context context(test_resources(256 * mebibyte), alone, silent);
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const ScalarType type = all_types[seed % 4];
    Dice dice(seed, type);
    const Index rows = seed < 4 ? 70'001 : dice.between(1000, 9000);
    const Index cols = dice.between(1, 30);
    const Index width = dice.between(1, seed % 3 == 0 ? 18 : 8);
    const Dense x = gaussian(rows, cols, type, seed);
    const Dense y = gaussian(rows, width, type, seed + 100);
    const Dense weights = gaussian(cols, width, type, seed + 200);
    const Allocated<ThinBuffers> buffers(context, rows, cols, width, type);
    const auto error_of = [&](AnyView found, const Dense& exact, double factor) {
      Dense fetched(found.rows, found.cols, type);
      context.get(found, fetched.view());
      return std::ranges::max(column_errors(fetched, exact, std::vector(width, factor))) /
             std::sqrt(static_cast<double>(rows * cols));
    };
    const double bound = accuracy_bound(cols, type);
    context.put(x.view(), buffers.basis);
    context.put(y.view(), buffers.block);
    multiply_across(context.compute(), buffers.basis, buffers.block, buffers.small);
    EXPECT_LE(error_of(buffers.small, product(Op::adjoint, x, Op::plain, y), 1), bound) << "seed " << seed;

    const Dense combined = product(Op::plain, x, Op::plain, weights);
    context.put(weights.view(), buffers.small);
    combine_columns(context.compute(), 2, buffers.basis, buffers.small, 0, buffers.block);
    EXPECT_LE(error_of(buffers.block, combined, 2), bound) << "seed " << seed;
    combine_columns(context.compute(), -0.5, buffers.basis, buffers.small, 1, buffers.block);
    EXPECT_LE(error_of(buffers.block, combined, 1.5), bound) << "seed " << seed;
  }
}

}  // namespace
}  // namespace eigenstream::testing
