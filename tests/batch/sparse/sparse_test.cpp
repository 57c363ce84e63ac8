// The sparse solvers as a library, on random problems in the checking mode. Residuals are taken from dense copies.
#include <gtest/gtest.h>

#include <random>

#include "batch/sparse/solve.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/io/input/compressed.hpp"
#include "solver/sparse/cg.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

using batch::Status;
using Entries = Matrix<Complex128>;

class Draws {
 public:
  explicit Draws(int seed) : random_(seed) {}
  int below(int end) { return static_cast<int>(random_() % end); }
  Complex128 entry() { return {below(2001) / 1000.0 - 1, below(2001) / 1000.0 - 1}; }
  Entries matrix(Index rows, Index cols) {
    Entries result(rows, cols);
    std::generate_n(result.data(), rows * cols, [&] { return entry(); });
    return result;
  }

 private:
  std::mt19937_64 random_;
};

void on_workers(int count, Index device_bytes, int seed, const std::function<void(Context&)>& work) {
  SelfCommunicator self;
  run_team(self, count, [&](Communicator& workers, int) {
    Observer silent;
    Resources resources = test_resources(256 * mebibyte, seed);
    if (resources.kind == DeviceKind::cpu) resources.device_bytes = device_bytes;
    Context context(resources, workers, silent);
    // A GPU's libraries need a larger budget, so its excess is taken away.
    const Workspace excess(context, std::max<Index>(context.scheduler().cache_bytes() - device_bytes, 0));
    work(context);
  });
}

/// ‖b − A·x‖₂, ‖b‖₂ and ‖x‖₂, for vectors whose entries are `stride` apart.
std::array<double, 3> norms_of(const Entries& a, const Complex128* x, const Complex128* b, Index stride = 1) {
  std::array<double, 3> squares{};
  for (Index i = 0; i < a.rows(); ++i) {
    Complex128 residual = b[i * stride];
    for (Index j = 0; j < a.cols(); ++j) residual -= a(i, j) * x[j * stride];
    squares = {squares[0] + abs2(residual), squares[1] + abs2(b[i * stride]), squares[2] + abs2(x[i * stride])};
  }
  return {std::sqrt(squares[0]), std::sqrt(squares[1]), std::sqrt(squares[2])};
}

/// Large entries on a random permutation, and so few others, some of them repeated, that there are many blocks.
struct RandomSystems {
  static constexpr Index count = 23;
  static constexpr Index sides = 2;

  RandomSystems(Draws& draws, int n) : pattern{n} {
    for (int i = 0; i < n; ++i) {
      pattern.places.push_back({i, i});
      std::swap(pattern.places[i].col, pattern.places[draws.below(i + 1)].col);
    }
    for (int k = draws.below(3 * n); k > 0; --k) pattern.places.push_back({draws.below(n), draws.below(n)});
    values = draws.matrix(std::ssize(pattern.places), count);
    for (Index k = 0; k < count; ++k) {
      for (int i = 0; i < n; ++i) values(i, k) += 8;
    }
    rhs = draws.matrix(n * sides, count);
    x = Entries(n * sides, count);
  }

  auto stack(Complex128* data, bool of_values, batch::Place place = batch::Place::host) const {
    const batch::StackShape shape{count, of_values ? values.rows() : pattern.order, of_values ? 1 : sides};
    return batch::dense_stack(data, shape, Order::row_major, place);
  }

  void expect_solved(Index k) const {
    Entries a(pattern.order, pattern.order);
    for (Index e = 0; e < values.rows(); ++e) a(pattern.places[e].row, pattern.places[e].col) += values(e, k);
    for (Index c = 0; c < sides; ++c) {
      const auto [residual, b_norm, x_norm] = norms_of(a, &x(c, k), &rhs(c, k), sides);
      EXPECT_LE(residual, 4e-15 * (8 * x_norm + b_norm)) << "system " << k;
    }
  }

  SparsePattern pattern;
  Entries values;
  Entries rhs;
  Entries x;
  std::array<Status, count> statuses{};
};

class SparseSolve : public ::testing::Test {
  void SetUp() override {
    if (EIGENSTREAM_HAS_KLU != 0) return;
    EXPECT_NE(refusal([] { SparseAnalysis({1, {{0, 0}}}); }).find("needs SuiteSparse"), std::string::npos);
    GTEST_SKIP() << "the build is without SuiteSparse";
  }
};

/// The CPU applies terms in turn, so only this shows that a GPU may apply a level's at once.
TEST_F(SparseSolve, NoTermOfALevelTouchesAnothersTarget) {
  for (int seed = 0; seed < 30; ++seed) {
    Draws draws(seed);
    const SparseAnalysis analysis(RandomSystems(draws, 1 + draws.below(120)).pattern);
    const sparse::Schedule& schedule = analysis.schedule();
    ASSERT_TRUE(schedule.has_programs());
    for (const auto* program : {&schedule.factor, &schedule.solve}) {
      std::vector<Index> written(schedule.slot_count(), -1);
      for (Index level = 0; level < program->level_count(); ++level) {
        const std::span terms(&program->terms[program->starts[level]],
                              program->starts[level + 1] - program->starts[level]);
        for (const sparse::Term& term : terms) {
          ASSERT_NE(std::exchange(written[term.target & ~sparse::Term::then_invert], level), level);
        }
        for (const sparse::Term& term : terms) {
          for (const sparse::Slot operand : {term.left, term.pivot, term.right}) ASSERT_NE(written[operand], level);
        }
      }
    }
  }
}

TEST_F(SparseSolve, SolvesRandomPatternsInChunksOnAnyNumberOfWorkers) {
  for (int seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    Draws draws(seed);
    RandomSystems systems(draws, 1 + draws.below(60));
    std::fill_n(&systems.values(0, 0), systems.values.rows(), 0);
    systems.rhs(0, 17) = std::numeric_limits<double>::infinity();
    const MemorySource samples(systems.values.view());
    const SparseAnalysis analysis(systems.pattern, &samples);
    const batch::StackShape chunk{3, analysis.order(), RandomSystems::sides};
    const Index budget = plan_sparse(analysis, chunk, ScalarType::complex128, false, {}, gibibyte).device_bytes;
    on_workers(1 + seed % 3, budget, seed, [&](Context& context) {
      const auto summary = solve_sparse(
          context, analysis, systems.stack(systems.values.data(), true), systems.stack(systems.rhs.data(), false),
          {systems.stack(systems.x.data(), false), {systems.statuses}}, {.mixed = seed % 2 == 1});
      EXPECT_EQ(summary.failed, 2);
      EXPECT_EQ(summary.redone, 2);
    });
    for (Index k = 0; k < RandomSystems::count; ++k) {
      EXPECT_EQ(systems.statuses[k], k == 0 ? Status::singular : k == 17 ? Status::not_finite : Status::good);
      if (systems.statuses[k] == Status::good) {
        systems.expect_solved(k);
      } else {
        EXPECT_TRUE(std::isnan(systems.x(1, k).re));
      }
    }
  }
}

TEST_F(SparseSolve, KeepsAnAnalysisAndItsOperandsOnTheDevice) {
  Draws draws(1);
  RandomSystems systems(draws, 20);
  on_workers(1, mebibyte, 1, [&](Context& context) {
    const ResidentAnalysis analysis(context, SparseAnalysis(systems.pattern));
    const Workspace workspace(context, 256 * kibibyte);
    Layout layout(workspace.memory());
    const auto dense_like = [&](const Entries& matrix) {
      return View<Complex128>{layout.take<Complex128>(matrix.rows(), matrix.cols()).data, matrix.rows(), matrix.cols(),
                              matrix.rows()};
    };
    const auto values = dense_like(systems.values);
    const auto rhs = dense_like(systems.rhs);
    const auto x = dense_like(systems.x);
    for (Index step = 0; step < 2; ++step) {
      for (Index k = 0; k < RandomSystems::count; ++k) systems.values(step, k) += 1;
      if (step == 1) std::fill_n(&systems.values(0, 5), values.rows, 0);
      context.put(systems.values.view(), values);
      context.put(systems.rhs.view(), rhs);
      constexpr auto device = batch::Place::device;
      const auto summary =
          analysis.solve(systems.stack(values.data, true, device), systems.stack(rhs.data, false, device),
                         {systems.stack(x.data, false, device)});
      context.get(x, systems.x.view());
      EXPECT_EQ(summary.failed, step);
      EXPECT_EQ(std::isnan(systems.x(0, 5).re), step == 1);
      systems.expect_solved(6);
    }
  });
}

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
    return {starts, cols, View<const Complex128>{values.data(), std::ssize(values), 1, std::ssize(values)}};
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

TEST(ConjugateGradients, RefuseCompressedRowsThatDoNotFitTogether) {
  const Entries values(2, 1);
  const auto fault = [&](const std::vector<Index>& starts, const std::vector<Index>& cols) {
    return refusal([&] { CompressedRowsSource(starts, cols, values.view()); });
  };
  EXPECT_NE(fault({1, 2, 3}, {0, 1}).find("do not fit together"), std::string::npos);
  EXPECT_NE(fault({0, 3, 2}, {0, 1}).find("do not fit together"), std::string::npos);
  EXPECT_NE(fault({0, 1, 2}, {1, 2}).find("column 2 is outside"), std::string::npos);
}

}  // namespace
}  // namespace eigenstream::testing
