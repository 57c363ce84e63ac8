// Conjugate gradients through the library, on random problems in the checking mode.
#include "solver/sparse/cg.hpp"

#include <gtest/gtest.h>

#include "ooc/io/input/compressed.hpp"
#include "tests/support/sparse_draws.hpp"

namespace eigenstream::testing {
namespace {

/// Diagonally dominant, with one long row.
struct RandomDefinite {
  RandomDefinite(Draws& draws, int n, int long_row) : dense(n, n) {
    for (int k = 0; k < 6 * n; ++k) {
      const int i = k < long_row ? n / 2 : draws.below(n);
      const int j = draws.below(n);
      const Complex128 entry = i == j ? 0 : draws.entry();
      dense(i, j) += entry;
      dense(j, i) += conj(entry);
      for (const int end : {i, j}) dense(end, end) += magnitude(entry);
    }
    for (int i = 0; i < n; ++i) {
      dense(i, i) += 0.1;
      for (int j = n - 1; j >= 0; --j) {
        if (dense(i, j) == Complex128{0}) continue;
        cols.push_back(j);
        values.push_back(dense(i, j));
      }
      starts.push_back(std::ssize(cols));
    }
  }

  CompressedRowsSource source() const {
    return CompressedRowsSource(
        {{starts}, {cols}, View<const Complex128>{values.data(), std::ssize(values), 1, std::ssize(values)}});
  }

  Entries dense;
  std::vector<Index> starts{0};
  std::vector<Index> cols;
  std::vector<Complex128> values;
};

/// Returns whether it was streamed.
bool expect_convergence(const RandomDefinite& matrix, const Entries& b, const CgOptions& options, int workers,
                        Index device_bytes, int seed) {
  Entries x(b.rows(), b.cols());
  MemorySink sink(x.view());
  CgResult result;
  on_workers(workers, device_bytes, seed, [&](Context& context) {
    CgResult own = solve_cg(context, matrix.source(), MemorySource(b.view()), nullptr, sink, options);
    if (context.workers().rank() == 0) result = std::move(own);
  });
  for (Index c = 0; c < b.cols(); ++c) {
    const auto [residual, b_norm, x_norm] = norms_of(matrix.dense, &x(0, c), &b(0, c));
    EXPECT_EQ(result.columns[c].end, CgEnd::converged);
    EXPECT_LE(residual, 1.01 * result.tolerance * b_norm);
    EXPECT_NEAR(result.columns[c].residual, residual / b_norm, 1e-14);
    EXPECT_LT(result.columns[c].iterations, 100);
  }
  return result.streamed;
}

TEST(ConjugateGradients, MeetTheToleranceInEveryStorageWithEveryPreconditioner) {
  int streamed = 0;
  for (int seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Draws draws(seed);
    const int n = seed % 7 == 0 ? 1 + draws.below(3) : 100 + 6 * seed;
    const CgOptions options{.type = ScalarType::complex128,
                            .mixed = seed % 3 == 1,
                            .storage = static_cast<Storage>(seed % 5),
                            .preconditioner = static_cast<Preconditioner>(seed / 5 % 5),
                            .block_size = 1 + draws.below(9),
                            .degree = 1 + draws.below(4),
                            .tolerance = 1e-11};
    const RandomDefinite matrix(draws, n, n / 8);
    const Index budget = seed < 25 ? 8 * mebibyte : check_cg_budget(n, options, {}, gibibyte) + 128 * kibibyte;
    streamed += expect_convergence(matrix, draws.matrix(n, 2), options, 1 + seed % 4, budget, seed) ? 1 : 0;
  }
  EXPECT_GT(streamed, 0);
}

TEST(ConjugateGradients, StreamVectorsThatDoNotFitTheDevice) {
  for (int seed = 0; seed < 5; ++seed) {
    SCOPED_TRACE(seed);
    Draws draws(seed);
    const CgOptions options{.type = ScalarType::complex128,
                            .mixed = seed % 3 == 1,
                            .storage = static_cast<Storage>(4 - seed),
                            .preconditioner = static_cast<Preconditioner>(seed),
                            .block_size = 3,
                            .degree = 2,
                            .tolerance = 1e-9};
    const int workers = 1 + seed % 2;
    constexpr int share = 700;
    const int n = share * workers;
    const RandomDefinite matrix(draws, n, 0);
    const Index budget = check_cg_budget(share, options, {}, gibibyte) - kibibyte;
    EXPECT_TRUE(expect_convergence(matrix, draws.matrix(n, 1), options, workers, budget, seed));
  }
}

TEST(ConjugateGradients, TakeRowsLongerThanAStagingSlotWithRepeatedEntriesAndZeros) {
  Draws draws(1);
  constexpr int n = 400;
  RandomDefinite matrix(draws, n, 0);
  // The last row gains entries that cancel, and zeros in columns that are other workers'.
  for (int k = 0; k < 3000; ++k) {
    matrix.cols.push_back(k % 3 == 2 ? k % n : n - 1);
    matrix.values.emplace_back(k % 3 == 0 ? 0.5 : k % 3 == 1 ? -0.5 : 0);
  }
  matrix.starts.back() = std::ssize(matrix.cols);
  for (const Storage storage : {Storage::csr, Storage::hyb}) {
    const CgOptions options{.type = ScalarType::complex128, .storage = storage, .tolerance = 1e-11};
    expect_convergence(matrix, draws.matrix(n, 1), options, 2, 400 * kibibyte, 1);
  }
}

TEST(ConjugateGradients, RefuseCompressedRowsThatDoNotFitTogether) {
  const Entries values(2, 1);
  const auto fault = [&](const std::vector<Index>& starts, const std::vector<Index>& cols) {
    return refusal([&] { CompressedRowsSource({{starts}, {cols}, values.view()}); });
  };
  EXPECT_NE(fault({1, 2, 3}, {0, 1}).find("do not fit together"), std::string::npos);
  EXPECT_NE(fault({0, 3, 2}, {0, 1}).find("do not fit together"), std::string::npos);
  EXPECT_NE(fault({0, 1, 2}, {1, 2}).find("column 2 is outside"), std::string::npos);
}

}  // namespace
}  // namespace eigenstream::testing
