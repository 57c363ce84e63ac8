// The CPU's kernels on more threads, and in narrower vectors, than the machine that runs the tests may have.
#include <gtest/gtest.h>
#include <omp.h>

#include "ooc/algebra/cpu/simd.hpp"
#include "ooc/core/error.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

class CpuKernels : public ::testing::TestWithParam<ScalarType> {
 protected:
  void TearDown() override { omp_set_num_threads(threads_); }

 private:
  int threads_ = test_resources(mebibyte, std::nullopt).threads;
};
INSTANTIATE_TEST_SUITE_P(Types, CpuKernels, ::testing::ValuesIn(all_types),
                         [](const auto& test) { return name_of(test.param); });

TEST_P(CpuKernels, ProductsSharedOutInEveryDirection) {
  const std::vector<std::array<Index, 3>> shapes{{1001, 30, 50}, {9, 1203, 70}, {21, 13, 9001}, {301, 203, 101}};
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    Dice dice(seed, GetParam());
    const auto [rows, cols, inner] = shapes[seed % 4];
    const bool turn_a = seed / 4 % 2 == 1;
    const bool turn_b = seed / 8 == 1;
    const Dense a = gaussian(rows, inner, GetParam(), seed);
    const Dense b = gaussian(inner, cols, GetParam(), seed + 1);
    const Dense before = gaussian(rows, cols, GetParam(), seed + 2);
    const Dense left = turn_a ? transposed(a, true) : a;
    const Dense right = turn_b ? transposed(b, true) : b;
    Dense c = before;
    omp_set_num_threads(narrow(dice.between(2, 7)));
    cpu::multiply({turn_a ? Op::adjoint : Op::plain, turn_b ? Op::adjoint : Op::plain, -2, left.view(), right.view(), 3,
                   c.view()});
    for (int sample = 0; sample < 20; ++sample) {
      const Index i = sample == 0 ? rows - 1 : dice.between(0, rows - 1);
      const Index j = sample == 0 ? cols - 1 : dice.between(0, cols - 1);
      Complex128 expected = 3.0 * before.get(i, j);
      for (Index k = 0; k < inner; ++k) expected -= 2.0 * a.get(i, k) * b.get(k, j);
      EXPECT_LE(magnitude(c.get(i, j) - expected), 20 * static_cast<double>(inner) * epsilon_of(GetParam())) << seed;
    }
  }
}

TEST_P(CpuKernels, SolvesOnSeveralThreads) {
  Trial run{
      .options =
          {.subset = {Subset::Kind::smallest, 70},
           .blocking =
               Blocking{.tile = 128, .wide_band = 64, .band = 64, .block = 128, .chunk = 256, .leaf = 32, .slab = 70}},
      .resources = test_resources(64 * mebibyte, std::nullopt)};
  run.resources.threads = 5;
  EXPECT_EQ(faults(random_hermitian(661, GetParam(), 1), run), "");

  // Panels of rank 1, and then of zeros.
  Dense ones(600, 600, GetParam());
  for (Index k = 0; k < ones.rows() * ones.cols(); ++k) ones.set(k % ones.rows(), k / ones.rows(), 1);
  std::vector<double> spectrum(ones.rows());
  spectrum.back() = 600;
  EXPECT_EQ(faults(ones, run, solve(ones, run), spectrum), "");

  // A narrow band, for convoys of several sweeps.
  run.svd.blocking = Blocking{.tile = 32, .wide_band = 5, .band = 5, .block = 15, .chunk = 30, .leaf = 8, .slab = 50};
  EXPECT_EQ(svd_faults(gaussian(150, 131, GetParam(), 2), run), "");
}

template <Scalar T, int bytes>
void expect_loops_agree_with_scalars() {
  constexpr Index rows = 37;
  const Dense numbers = gaussian(rows, 19, scalar_type<T>, bytes);
  const View<const T> a = numbers.view().as<T>();
  const double tolerance = 200 * epsilon_of(scalar_type<T>);
  std::vector<T> y(&a(0, 2), &a(0, 3));
  cpu::add_multiples<bytes>(y.data(), rows, cpu::Multiple<T>{a(0, 3), a.data});
  T expected{0};
  for (Index i = 0; i < rows; ++i) {
    EXPECT_LE(magnitude(y[i] - a(i, 2) - a(0, 3) * a(i, 0)), tolerance);
    expected += conj(a(i, 0)) * a(i, 1);
  }
  EXPECT_LE(magnitude(cpu::dot<bytes>(a.data, &a(0, 1), rows) - expected), tolerance);
  if constexpr (!is_complex<T>) {
    Matrix<T> turned(a.cols, rows);
    cpu::transpose<bytes>(a, turned.view());
    for (Index k = 0; k < rows * a.cols; ++k) EXPECT_EQ(turned(k / rows, k % rows), a.data[k]);
  }
}

TEST_P(CpuKernels, LoopsInNarrowVectors) {
  dispatch(GetParam(), []<Scalar T>() {
    expect_loops_agree_with_scalars<T, 16>();
    expect_loops_agree_with_scalars<T, 32>();
  });
}

}  // namespace
}  // namespace eigenstream::testing
