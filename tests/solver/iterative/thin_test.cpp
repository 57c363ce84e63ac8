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
        small(layout.take(cols, width, type)),
        lower(layout.take(width, width, type)),
        sums(take_thin_sums(layout, rows, type)) {}

  AnyView basis;
  AnyView block;
  AnyView small;
  AnyView lower;
  std::span<std::byte> sums;
};

TEST(ThinProducts, AnyShapeAndType) {
  SelfCommunicator alone;
  Observer silent;
  Context context(test_resources(256 * mebibyte), alone, silent);
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const ScalarType type = all_types[seed % 4];
    Dice dice(seed, type);
    const Index rows = dice.between(1000, 9000) + (seed < 16 ? 65'000 : 0);
    const Index cols = dice.between(1, seed % 3 == 1 ? 3 : 20);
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
    multiply_across(context.compute(), buffers.basis, buffers.block, buffers.small, buffers.sums);
    EXPECT_LE(error_of(buffers.small, product(Op::adjoint, x, Op::plain, y), 1), bound) << "seed " << seed;

    const Dense combined = product(Op::plain, x, Op::plain, weights);
    context.put(weights.view(), buffers.small);
    combine_columns(context.compute(), 2, buffers.basis, buffers.small, 0, buffers.block);
    EXPECT_LE(error_of(buffers.block, combined, 2), bound) << "seed " << seed;
    combine_columns(context.compute(), -0.5, buffers.basis, buffers.small, 1, buffers.block);
    EXPECT_LE(error_of(buffers.block, combined, 1.5), bound) << "seed " << seed;

    Dense lower = gaussian(width, width, type, seed + 300).times(0.1);
    for (Index j = 0; j < width; ++j) {
      for (Index i = 0; i <= j; ++i) lower.set(i, j, {i == j ? 1.5 : 0.0, 0});
    }
    context.put(lower.view(), buffers.lower);
    context.put(product(Op::plain, y, Op::adjoint, lower).as(type).view(), buffers.block);
    divide_columns(context.compute(), buffers.lower, buffers.block);
    EXPECT_LE(error_of(buffers.block, y, 1), bound) << "seed " << seed;
  }
}

TEST(ThinProducts, DrawnColumnsAreIndependentAndGaussian) {
  SelfCommunicator alone;
  Observer silent;
  Context context(test_resources(256 * mebibyte), alone, silent);
  constexpr Index rows = 100'000;
  for (const ScalarType type : all_types) {
    const Allocated<OneMatrix> drawn(context, rows, 6, type);
    draw_columns(context, drawn.matrix.col_range({0, 2}), 1, 0);
    draw_columns(context, drawn.matrix.col_range({2, 4}), 2, 0);
    draw_columns(context, drawn.matrix.col_range({4, 5}), 1, 0, 2);
    draw_columns(context, drawn.matrix.col_range({5, 6}), 1, rows);
    Dense x(rows, 6, type);
    context.get(drawn.matrix, x.view());
    EXPECT_LE(distance_from_identity(product(Op::adjoint, x, Op::plain, x).times(1.0 / rows)), 0.02);
    double fourth = 0;
    for (Index i = 0; i < rows; ++i) fourth += std::pow(abs2(x.get(i, 0)), 2) / rows;
    EXPECT_NEAR(fourth, is_complex_type(type) ? 2 : 3, 0.15);
  }
}

}  // namespace
}  // namespace eigenstream::testing
