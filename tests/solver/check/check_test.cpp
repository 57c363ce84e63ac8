// The probe check and the full check each pass a good result and fail every kind of bad one.
#include <gtest/gtest.h>

#include "solver/load/load.hpp"
#include "solver/methods/spectrum.hpp"
#include "solver/vectors/slab_writer.hpp"
#include "solver/verify/verify.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

constexpr Index n = 120;

class Check : public ::testing::Test {
 protected:
  /// Sends the vectors through the solver's own writer, in two slabs.
  CheckResult probe() {
    const ProblemSize problem{.n = n, .vectors = n};
    TiledMatrix tiles(context, problem, 32);
    const auto fingerprint = load_matrix(context, source, problem, Triangle::both, true, tiles);
    SolverResult result = select_values(values, fingerprint.invariants, problem, {}, Verify::probe);
    Dense written = vectors;
    MemorySink sink(written.view());
    const Workspace memory(context, footprint(n, n, sizeof(double)));
    const View<double> z = Layout(memory.memory()).take<double>(n, n);
    context.put(vectors.view(), z);
    SlabWriter writer(context, {problem, fingerprint, values, {0, n}, {{Side::symmetric, &sink}}}, {.slab = n / 2});
    for (const Range slab : split({0, n}, n / 2)) wait_for(writer.write({z.col_range(slab)}, slab.begin));
    writer.finish(result);
    return result.check;
  }

  CheckResult full(bool with_vectors = true) {
    const MemorySource written(vectors.view());
    return verify_eig(context, {.matrix = source, .values = values, .vectors = with_vectors ? &written : nullptr});
  }

  void add_to_vector(Index j, double factor, Index other) {
    for (Index i = 0; i < n; ++i) vectors.set(i, j, vectors.get(i, j) + vectors.get(i, other) * factor);
  }

  static Dense with_a_double_eigenvalue() {
    std::vector<double> spectrum(n);
    for (Index i = 0; i < n; ++i) spectrum[i] = static_cast<double>(i == 60 ? 59 : i);
    return rotated(diagonal(spectrum, ScalarType::float64), 1);
  }

  Dense matrix = with_a_double_eigenvalue();
  MemorySource source{matrix.view()};
  Outcome good = solve(matrix);
  std::vector<double> values = good.result.values;
  Dense vectors = good.vectors;
  SelfCommunicator alone;
  Observer observer;
  Context context{test_resources(256 * kibibyte), alone, observer};
};

TEST_F(Check, PassesAGoodResultAndMeasuresIt) {
  EXPECT_TRUE(probe().passed);
  EXPECT_TRUE(full(false).passed);
  add_to_vector(30, 1e-9, 90);
  EXPECT_NEAR(*full().residual * good.result.norm, largest_residual(matrix, values, vectors), 1e-12);
  EXPECT_NEAR(*full().orthogonality, loss_of_orthogonality(vectors), 1e-14);
  EXPECT_NEAR(std::log2(*probe().residual / *full().residual), 0, 1.5);
  EXPECT_NEAR(std::log2(*probe().orthogonality / *full().orthogonality), 0, 1.5);
}

TEST_F(Check, FailsOneWrongValue) {
  values[70] += 1e-7;
  EXPECT_FALSE(probe().passed);
  EXPECT_FALSE(full().passed);
  EXPECT_FALSE(full(false).passed);
}

TEST_F(Check, FailsOneWrongEntry) {
  vectors.set(5, 100, vectors.get(5, 100) + Complex128{1e-11});
  EXPECT_FALSE(probe().passed);
  EXPECT_FALSE(full().passed);
}

TEST_F(Check, FailsTrueEigenvectorsThatAreNotOrthogonalAcrossSlabs) {
  add_to_vector(60, 1e-11, 59);
  for (const CheckResult& result : {probe(), full()}) {
    EXPECT_LT(*result.residual, result.bound);
    EXPECT_FALSE(result.passed);
  }
}

TEST_F(Check, FailsNaN) {
  vectors.set(0, 0, std::nan(""));
  EXPECT_FALSE(probe().passed);
  EXPECT_FALSE(full().passed);
}

}  // namespace
}  // namespace eigenstream::testing
