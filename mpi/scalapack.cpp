// Workspaces are sized here in 64 bits: ScaLAPACK's own query overflows, and returns its answer in a float.
#include "mpi/scalapack.hpp"

#include <fmt/core.h>

#include <limits>
#include <memory>

#include "mpi/blacs.hpp"
#include "ooc/core/error.hpp"
#include "ooc/tiles/grid.hpp"

namespace eigenstream {

/// Fortran takes the lengths of its two character arguments last.
template <class R>
using SymmetricSolver = void(const char* job, const char* triangle, const int* n, R* a, const int* ia, const int* ja,
                             const int* desca, R* w, R* z, const int* iz, const int* jz, const int* descz, R* work,
                             const int* lwork, int* iwork, const int* liwork, int* info, std::size_t, std::size_t);
template <class R>
using HermitianSolver = void(const char* job, const char* triangle, const int* n, Complex<R>* a, const int* ia,
                             const int* ja, const int* desca, R* w, Complex<R>* z, const int* iz, const int* jz,
                             const int* descz, Complex<R>* work, const int* lwork, R* rwork, const int* lrwork,
                             int* iwork, const int* liwork, int* info, std::size_t, std::size_t);

extern "C" {
SymmetricSolver<float> pssyevd_;
SymmetricSolver<double> pdsyevd_;
HermitianSolver<float> pcheevd_;
HermitianSolver<double> pzheevd_;
}

namespace {

constexpr Index block_size = 64;
constexpr Index largest_length = std::numeric_limits<int>::max();

ScalapackPlan size_plan(Index n, ScalarType type, int ranks) {
  // Ranks that would hold no block stay outside the grid.
  const Index blocks = std::max<Index>(ceil_div(n, block_size), 1);
  const Grid grid = Grid::of(ranks, 0);
  ScalapackPlan plan{{n, block_size, std::min(grid.rows, blocks)}, {n, block_size, std::min(grid.cols, blocks)}};

  // The documented minima leave out the panels that p?lasrt and p?ormtr need.
  const Index local = plan.rows.count(0) * plan.cols.count(0);
  const Index panels = (plan.rows.count(0) + plan.cols.count(0) + (4 * block_size)) * block_size;
  const bool complex = is_complex_type(type);
  plan.work = (complex ? n : 1 + (8 * n) + (2 * local)) + panels;
  plan.real_work = complex ? 1 + (9 * n) + (3 * local) + panels : 0;
  plan.integer_work = (7 * n) + (8 * plan.cols.processes) + 2;
  plan.bytes = (((2 * local) + plan.work) * size_of(type)) + (plan.real_work * size_of(type) / 2) +
               (plan.integer_work * Index{sizeof(int)});
  return plan;
}

bool fits_32_bits(const ScalapackPlan& plan) {
  return std::max({plan.work, plan.real_work, plan.integer_work}) <= largest_length;
}

template <Scalar T>
constexpr auto* solver_for() {
  if constexpr (std::same_as<T, float>) return pssyevd_;
  if constexpr (std::same_as<T, double>) return pdsyevd_;
  if constexpr (std::same_as<T, Complex64>) return pcheevd_;
  if constexpr (std::same_as<T, Complex128>) return pzheevd_;
}

}  // namespace

BlockCyclicMatrix ScalapackPlan::layout(int rank, ScalarType type) const {
  if (rank >= rows.processes * cols.processes) return {rows, cols, -1, -1, {nullptr, 0, 0, 1, type}};
  const Index row = rank / cols.processes;
  const Index col = rank % cols.processes;
  return {rows, cols, row, col, {nullptr, rows.count(row), cols.count(col), std::max<Index>(rows.count(row), 1), type}};
}

ScalapackPlan plan_scalapack(Index n, ScalarType type, int ranks) {
  const ScalapackPlan plan = size_plan(n, type, ranks);
  if (fits_32_bits(plan)) return plan;
  constexpr int most_ranks = 1 << 16;
  int enough = ranks;
  while (enough < most_ranks && !fits_32_bits(size_plan(n, type, enough))) ++enough;
  throw usage_error(
      fmt::format("n = {} on {} rank{} needs a ScaLAPACK workspace of {} entries, beyond its 32-bit sizes", n, ranks,
                  ranks == 1 ? "" : "s", std::max(plan.work, plan.real_work)),
      enough < most_ranks ? fmt::format("use --method direct, or {} ranks", enough) : "use --method direct");
}

template <Scalar T>
std::vector<Real<T>> solve_with_scalapack(Communicator& processes, const ScalapackPlan& plan, View<T> matrix,
                                          View<T> vectors) {
  BlockCyclicMatrix layout = plan.layout(processes.rank(), scalar_type<T>);
  std::vector<Real<T>> values(plan.rows.size);
  std::vector<T> work(layout.in_grid() ? plan.work : 0);
  std::vector<Real<T>> real_work(layout.in_grid() ? plan.real_work : 0);
  std::vector<int> integer_work(plan.integer_work);
  const BlacsGrid grid(processes, plan.rows.processes, plan.cols.processes);

  int info = 0;
  if (layout.in_grid()) {
    layout.local = matrix;
    const Descriptor of_matrix = grid.descriptor(layout);
    layout.local = vectors;
    const Descriptor of_vectors = grid.descriptor(layout);
    const int n = narrow(plan.rows.size);
    const int one = 1;
    const int work_length = narrow(plan.work);
    const int integer_length = narrow(plan.integer_work);
    const auto solve = [&](auto... real_workspace) {
      solver_for<T>()("V", "L", &n, matrix.data, &one, &one, of_matrix.data(), values.data(), vectors.data, &one, &one,
                      of_vectors.data(), work.data(), &work_length, real_workspace..., integer_work.data(),
                      &integer_length, &info, 1, 1);
    };
    if constexpr (is_complex<T>) {
      const int real_length = narrow(plan.real_work);
      solve(real_work.data(), &real_length);
    } else {
      solve();
    }
  }
  if (info != 0) {
    throw Error(info > 0 ? ExitCode::check : ExitCode::machine,
                fmt::format("ScaLAPACK's eigensolver failed with info = {}", info), "use --method direct");
  }
  processes.broadcast(values, 0);
  return values;
}

#define INSTANTIATE(T) \
  template std::vector<Real<T>> solve_with_scalapack(Communicator&, const ScalapackPlan&, View<T>, View<T>);
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace eigenstream
