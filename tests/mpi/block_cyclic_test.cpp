// The block-cyclic layout against ScaLAPACK's own, a caller's matrix as source and sink, and the ScaLAPACK solve.
#include <numbers>
#include <random>

#include "mpi/blacs.hpp"
#include "mpi/distributed_matrix.hpp"
#include "mpi/scalapack.hpp"
#include "ooc/comm/team.hpp"
#include "tests/mpi/processes.hpp"

extern "C" {
int numroc_(const int* n, const int* block, const int* process, const int* first, const int* processes);
int indxl2g_(const int* local, const int* block, const int* process, const int* first, const int* processes);
void pdelset_(double* a, const int* row, const int* col, const int* descriptor, const double* value);
void pdelget_(const char* scope, const char* topology, double* value, const double* a, const int* row, const int* col,
              const int* descriptor, std::size_t, std::size_t);
}

namespace eigenstream {
namespace {

struct Dice {
  std::mt19937 random;
  int below(Index limit) { return static_cast<int>(random() % limit); }
  Range within(Index size) {
    const int begin = below(size);
    return {begin, begin + 1 + below(size - begin)};
  }
};

TEST(BlockCyclic, RunsAgreeWithScalapack) {
  Dice dice;
  for (int trial = 0; trial < 2000; ++trial) {
    const int n = 1 + dice.below(60);
    const int block = 1 + dice.below(9);
    const int count = 1 + dice.below(5);
    const int first = dice.below(count);
    const int process = dice.below(count);
    const CyclicAxis axis{n, block, count, first};
    ASSERT_EQ(axis.count(process), numroc_(&n, &block, &process, &first, &count));

    const Range wanted = dice.within(n);
    std::vector<std::pair<Index, Index>> expected;
    for (int local = 1; local <= axis.count(process); ++local) {
      const int global = indxl2g_(&local, &block, &process, &first, &count) - 1;
      if (wanted.contains(global)) expected.emplace_back(global, local - 1);
    }
    std::vector<std::pair<Index, Index>> found;
    for (const auto& run : axis.runs(process, wanted)) {
      for (Index i = 0; i < run.indices.size(); ++i) found.emplace_back(run.indices.begin + i, run.offset + i);
    }
    ASSERT_EQ(found, expected);
  }
}

/// A random grid, which may leave ranks out, and a random descriptor on it. Every rank rolls the same dice.
struct CallersMatrix {
  CallersMatrix(Dice& dice, int rows, int cols)
      : grid_rows(1 + dice.below(processes().size())),
        grid_cols(1 + dice.below(processes().size() / grid_rows)),
        grid(processes(), grid_rows, grid_cols),
        storage(rows + 3, cols),
        descriptor(grid.descriptor({{rows, 1 + dice.below(20), grid_rows, dice.below(grid_rows)},
                                    {cols, 1 + dice.below(20), grid_cols, dice.below(grid_cols)},
                                    0,
                                    0,
                                    storage.view()})) {}

  BlockCyclicMatrix matrix() { return from_descriptor(descriptor, ScalarType::float64, storage.data()); }

  /// With ScaLAPACK's indices, from 1, on the processes of the grid.
  void for_each_entry(const std::function<void(int, int)>& visit) const {
    for (int j = 1; j <= descriptor[3] && descriptor[1] >= 0; ++j) {
      for (int i = 1; i <= descriptor[2]; ++i) visit(i, j);
    }
  }

  int grid_rows;
  int grid_cols;
  BlacsGrid grid;
  Matrix<double> storage;
  Descriptor descriptor;
};

TEST(BlockCyclic, WorkersCopyBetweenAnyTwoDescriptors) {
  Dice dice;
  for (int trial = 0; trial < 12; ++trial) {
    const int rows = 1 + dice.below(40);
    const int cols = 1 + dice.below(40);
    CallersMatrix from(dice, rows, cols);
    CallersMatrix to(dice, rows, cols);
    from.for_each_entry([&](int i, int j) {
      const double value = (100 * i) + j;
      pdelset_(from.storage.data(), &i, &j, from.descriptor.data(), &value);
    });

    const int tile = 1 + dice.below(25);
    const std::array matrices{from.matrix(), to.matrix()};
    // In two trials of three, some ranks only serve their parts.
    const int stride = 1 + (trial % 3);
    const auto work = [&](Communicator& ranks, auto shared) {
      EXPECT_EQ(ranks.size(), ceil_div(processes().size(), stride));
      run_team(ranks, 2, [&](Communicator& workers, int /*local_index*/) {
        int turn = 0;
        for (const Range r : split({0, rows}, tile)) {
          for (const Range c : split({0, cols}, tile)) {
            if (turn++ % workers.size() != workers.rank()) continue;
            Matrix<float> block(r.size(), c.size());
            shared[0]->read(r.begin, c.begin, block.view());
            EXPECT_EQ(block(r.size() - 1, 0), (100 * r.end) + c.begin + 1);
            shared[1]->write(r.begin, c.begin, block.view());
          }
          workers.barrier();
        }
      });
    };
    with_distributed_matrices(processes(), matrices, work, (processes().size() - 1 - processes().rank()) % stride == 0);

    to.for_each_entry([&](int i, int j) {
      double value = 0;
      pdelget_("A", " ", &value, to.storage.data(), &i, &j, to.descriptor.data(), 1, 1);
      EXPECT_EQ(value, (100 * i) + j);
    });
  }
}

TEST(BlockCyclic, OneRankReadsALargeMatrixAndItsErrorReachesAll) {
  const Index rows = 20'000;
  const Index cols = 70;
  const CyclicAxis axis{rows, 7, processes().size(), 0};
  Matrix<double> local(axis.count(processes().rank()), cols);
  for (const auto& run : axis.runs(processes().rank(), {0, rows})) {
    for (Index i = 0; i < run.indices.size() * cols; ++i) {
      local(run.offset + (i / cols), i % cols) = static_cast<double>((run.indices.begin * cols) + i);
    }
  }
  const std::array<BlockCyclicMatrix, 1> matrices{{{axis, {cols}, processes().rank(), 0, local.view()}}};
  const Error error = error_of([&] {
    with_distributed_matrices(processes(), matrices, [&](Communicator& ranks, auto shared) {
      if (ranks.rank() != ranks.size() - 1) return;
      Matrix<double> whole(rows, cols);
      shared[0]->read(0, 0, whole.view());
      for (Index i = 0; i < rows * cols; ++i) ASSERT_EQ(whole(i / cols, i % cols), i);
      shared[0]->read(1, 0, whole.view());
    });
  });
  EXPECT_TRUE(says(error, "too small for a block that ends at (20001, 70)"));
}

TEST(BlockCyclic, RefusesABadDescriptor) {
  const BlacsGrid grid(processes(), 1, processes().size());
  Matrix<double> storage(8, 8);
  const Descriptor good = grid.descriptor({{8, 2}, {8, 2, processes().size()}, 0, 0, storage.view()});
  for (const auto& [entry, value] : {std::pair{0, 501}, {2, -1}, {5, 0}, {6, 1}, {8, 7}}) {
    Descriptor bad = good;
    bad[entry] = value;
    EXPECT_TRUE(says(error_of([&] { from_descriptor(bad, ScalarType::float64, storage.data()); }), "descriptor"));
  }
}

/// D·min(i, j)·Dᴴ with a diagonal unitary D, whose eigenpairs have a closed form.
template <Scalar T>
void solve_minij(Index n) {
  const ScalapackPlan plan = plan_scalapack(n, scalar_type<T>, processes().size());
  const BlockCyclicMatrix layout = plan.layout(processes().rank(), scalar_type<T>);
  Matrix<T> matrix(layout.local.rows, layout.local.cols);
  Matrix<T> vectors = matrix;
  const auto for_each_entry = [&](const std::function<void(Index, Index, Index, Index)>& visit) {
    if (!layout.in_grid()) return;
    for (const auto& c : layout.cols.runs(layout.grid_col, {0, n})) {
      for (const auto& r : layout.rows.runs(layout.grid_row, {0, n})) {
        for (Index j = 0; j < c.indices.size(); ++j) {
          for (Index i = 0; i < r.indices.size(); ++i) {
            visit(r.indices.begin + i, c.indices.begin + j, r.offset + i, c.offset + j);
          }
        }
      }
    }
  };
  for_each_entry([&](Index i, Index j, Index local_row, Index local_col) {
    const auto size = static_cast<double>(std::min(i, j) + 1);
    const double angle = is_complex<T> ? static_cast<double>(i - j) : 0;
    matrix(local_row, local_col) = make_scalar<T>(size * std::cos(angle), size * std::sin(angle));
  });

  const auto values = solve_with_scalapack(processes(), plan, matrix.view(), vectors.view());

  const auto order = static_cast<double>(n);
  const auto angle = [&](Index k) {
    return static_cast<double>((2 * (n - k)) - 1) * std::numbers::pi / (4 * order + 2);
  };
  const auto exact = [&](Index k) { return 0.25 / std::pow(std::sin(angle(k)), 2); };
  const double bound = 50 * std::sqrt(order) * epsilon_of(scalar_type<T>);
  for (Index k = 0; k < n; ++k) EXPECT_NEAR(values[k], exact(k), bound * exact(n - 1)) << n;
  for_each_entry([&](Index i, Index j, Index local_row, Index local_col) {
    if (j != n - 1) return;
    const double entry = 2 * std::sin(2 * static_cast<double>(i + 1) * angle(j)) / std::sqrt((2 * order) + 1);
    EXPECT_NEAR(magnitude(vectors(local_row, local_col)), entry, bound) << n;
  });
}

TEST(BlockCyclic, ScalapackSolvesEveryTypeOnRaggedAndTinySizes) {
  for (const Index n : {1, 2, 64, 65, 129, 200}) {
    solve_minij<float>(n);
    solve_minij<double>(n);
    solve_minij<Complex64>(n);
    solve_minij<Complex128>(n);
  }
}

TEST(BlockCyclic, ScalapackRefusesAWorkspaceBeyond32Bits) {
  EXPECT_GT(plan_scalapack(32'000, ScalarType::float64, 1).work, 2 * Index{32'000} * 32'000);
  EXPECT_TRUE(says(error_of([] { plan_scalapack(32'766, ScalarType::float64, 1); }), "--method direct, or 2 ranks"));
  EXPECT_TRUE(says(error_of([] { plan_scalapack(27'000, ScalarType::complex64, 1); }), "32-bit"));
  EXPECT_TRUE(says(error_of([] { plan_scalapack(100'000, ScalarType::float32, 4); }), "or 10 ranks"));
}

}  // namespace
}  // namespace eigenstream
