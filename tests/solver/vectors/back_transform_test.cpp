// The back-transforms alone, against their reflectors applied one at a time.
#include <gtest/gtest.h>

#include "tests/solver/stages.hpp"

namespace eigenstream::testing {
namespace {

/// Random unitary reflectors, as they are stored.
Dense random_reflectors(const ReflectorShape& shape, ScalarType type) {
  Dense stored = gaussian(shape.n, shape.n - shape.shift, type, 1).times(0.1);
  for (Index j = 0; j < stored.cols(); ++j) {
    for (Index link = 0; shape.pivot(j, link) < shape.n; ++link) {
      double squares = 1;
      for (Index i = shape.pivot(j, link) + 1; i < shape.end(j, link); ++i) squares += abs2(stored.get(i, j));
      stored.set(shape.pivot(j, link), j, {2 / squares, 0});
    }
  }
  return stored;
}

Matrix<Complex128> widened(const Dense& a) {
  Matrix<Complex128> wide(a.rows(), a.cols());
  convert(a.view(), wide.view());
  return wide;
}

Dense reflect_in_turn(const ReflectorShape& shape, const Dense& stored, const Dense& start) {
  const auto v = widened(stored);
  auto x = widened(start);
  for (Index j = stored.cols() - 1; j >= 0; --j) {
    for (Index link = 0; shape.pivot(j, link) < shape.n; ++link) {
      const Range rows{shape.pivot(j, link), shape.end(j, link)};
      for (Index c = 0; c < x.cols(); ++c) {
        Complex128 weight = x(rows.begin, c);
        for (Index i = rows.begin + 1; i < rows.end; ++i) weight += conj(v(i, j)) * x(i, c);
        weight = weight * v(rows.begin, j);
        x(rows.begin, c) -= weight;
        for (Index i = rows.begin + 1; i < rows.end; ++i) x(i, c) -= v(i, j) * weight;
      }
    }
  }
  Dense result(x.rows(), x.cols(), ScalarType::complex128);
  convert(x.view(), result.view());
  return result;
}

TEST(BackTransform, EveryShapeOfReflectors) {
  // A GPU's kernels have more cases, and it runs no other test at the same time.
  const bool gpu = test_resources().kind == DeviceKind::cuda;
  const Index n = gpu ? 603 : 203;
  for (const ScalarType type : all_types) {
    for (const ReflectorShape shape : {ReflectorShape{n, 1, 64}, {n, 1, 7}, {n, 8, 40}, {n, 16, n}}) {
      StageRig rig(n, 0, type, {.block = gpu ? 256 : 96});
      const Dense stored = random_reflectors(shape, type);
      Reflectors reflectors{shape, ColumnBlocks::below_diagonal(rig.context, n, shape.shift, stored.cols(),
                                                                rig.plan.blocking.block, type)};
      reflectors.columns.store(rig.context, {0, n}, [&](Queue& /*queue*/, Range rows, Range cols, AnyView part) {
        rig.context.put(stored.view()(rows, cols), part);
      });
      const Dense x = gaussian(n, gpu ? 141 : 5, type, 2).times(1 / std::sqrt(n));
      const auto errors =
          column_errors(rig.rotate(reflectors, x), reflect_in_turn(shape, stored, x), std::vector<double>(x.cols(), 1));
      EXPECT_LT(std::ranges::max(errors), accuracy_bound(n, type) / 10) << name_of(type) << " " << shape.length;
    }
  }
}

}  // namespace
}  // namespace eigenstream::testing
