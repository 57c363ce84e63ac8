// The direct method stopped after every step and resumed with other workers and block sizes, and on a caller's
// distributed matrix with ScaLAPACK as the oracle.
#include <csignal>
#include <random>
#include <set>

#include "mpi/distributed_matrix.hpp"
#include "mpi/scalapack.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/units.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/tiles/context.hpp"
#include "solver/eig.hpp"
#include "solver/state/checkpoints.hpp"
#include "tests/mpi/processes.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

/// Hermitian, dense and of full rank, with entries that no release can change.
Matrix<Complex128> test_matrix(Index n, ScalarType type) {
  Matrix<Complex128> a(n, n);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      const Index mixed = ((i + 3) * (j + 3) * (i + j + 1)) % 101;
      a(i, j) = {static_cast<double>(mixed - 50), is_complex_type(type) ? static_cast<double>((i - j) * mixed % 7) : 0};
    }
  }
  return a;
}

void expect_eigenpairs(const Matrix<Complex128>& a, const Source& vectors, const SolverResult& result) {
  const Index n = a.rows();
  Matrix<Complex128> z(n, std::ssize(result.values));
  vectors.read(0, 0, z.view());
  double residual = 0;
  double orthogonality = 0;
  for (Index k = 0; k < z.cols(); ++k) {
    for (Index i = 0; i < n; ++i) {
      Complex128 product = z(i, k) * -result.values[k];
      Complex128 overlap = i == k ? -1 : 0;
      for (Index j = 0; j < n; ++j) product += a(i, j) * z(j, k);
      for (Index j = 0; j < n && i < z.cols(); ++j) overlap += conj(z(j, i)) * z(j, k);
      residual += abs2(product) / static_cast<double>(z.cols());
      orthogonality += abs2(overlap) / static_cast<double>(z.cols());
    }
  }
  const double bound = 50 * std::sqrt(static_cast<double>(n)) * epsilon_of(vectors.info().type);
  EXPECT_LT(std::sqrt(residual), bound * result.norm);
  EXPECT_LT(std::sqrt(orthogonality), bound);
  EXPECT_TRUE(result.check.passed);
}

class Resuming : public InDirectory {
 protected:
  static constexpr Index n = 26;
  static constexpr Range wanted{2, 23};

  ResumePoint point() const {
    return resume_point(inspect_checkpoint(directory / "checkpoint", {}).value_or(Manifest{}).numbers);
  }

  Blocking random_blocking() {
    const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
    Index block = 2 * up_to(3);
    while (point().block_multiple(n) % block != 0) block -= 2;
    return {.tile = 2 * up_to(7),
            .wide_band = 6,
            .band = 2,
            .block = block,
            .chunk = block * up_to(2),
            .leaf = 4,
            .slab = up_to(3),
            .slab_copies = up_to(2),
            .panels_held = up_to(3),
            .look_ahead = up_to(2) == 1};
  }

  /// Runs on from the directory's checkpoint, for one step if `stopping`. Empty if it stopped.
  std::optional<SolverResult> run(ScalarType type, bool stopping) {
    const auto a = test_matrix(n, type);
    Matrix<double> real_part(n, n);
    for (Index i = 0; i < n * n; ++i) real_part.data()[i] = a.data()[i].re;
    const MemorySource input(is_complex_type(type) ? AnyConstView(a.view()) : AnyConstView(real_part.view()));
    const EigOptions options{.type = type,
                             .subset = {.kind = Subset::Kind::index, .indices = wanted},
                             .blocking = random_blocking(),
                             .resume = point()};
    const Resources resources{
        .device_bytes = 48 * kibibyte, .host_bytes = 64 * kibibyte, .scratch = directory, .checking_seed = random()};
    const int worker_count = 1 + static_cast<int>(random() % 4);
    const SolverPlan plan = plan_eig(input.info(), options, {resources, worker_count});
    const auto start = fs::exists(partial_path(vectors)) ? NpySink::Start::attach : NpySink::Start::fresh;
    NpySink sink(vectors, {Element::of(type), Order::column_major, {n, wanted.size()}}, start);

    // A signal while the input is read would stop the run before its first step.
    const bool loading = options.resume.phase == Phase::load;
    std::atomic<int> signal = stopping && !loading ? SIGUSR1 : 0;
    std::optional<SolverResult> result;
    SelfCommunicator self;
    const Error error = error_of([&] {
      run_team(self, worker_count, [&](Communicator& workers, int local_index) {
        Observer silent;
        Context context(resources, workers, silent);
        CheckpointStore store(workers, directory / "checkpoint", {});
        Checkpoints checkpoints{store,
                                {.checkpoint_every = std::chrono::hours(stopping ? 0 : 1), .signal = &signal},
                                [&] { return open_npy(partial_path(vectors)); },
                                [&](const std::string& line) {
                                  EXPECT_TRUE(line.starts_with("checkpoint at")) << line;
                                  signal = SIGUSR1;
                                }};
        auto mine =
            solve_eig(context, input, [&](Index /*count*/) -> Sink& { return sink; }, options, plan, &checkpoints);
        if (local_index == 0) result = std::move(mine);
      });
    });
    EXPECT_EQ(error.code(), result ? ExitCode::ok : ExitCode::interrupted) << error.what();
    if (result) expect_eigenpairs(a, *open_npy(partial_path(vectors)), *result);
    return result;
  }

  const fs::path vectors = directory / "vectors.npy";
  std::mt19937 random{1};
};

TEST_F(Resuming, AfterEveryStepWithOtherWorkersAndBlocks) {
  for (const auto type : {ScalarType::float32, ScalarType::float64, ScalarType::complex64, ScalarType::complex128}) {
    std::set<Phase> phases;
    for (ResumePoint last; !run(type, true); last = point()) {
      ASSERT_GT(std::pair(point().phase, point().column), std::pair(last.phase, last.column));
      phases.insert(point().phase);
    }
    EXPECT_EQ(phases.size(), 4);
    remove_checkpoint(directory / "checkpoint");
    fs::remove(partial_path(vectors));
  }
}

/// Throws from the call with the given number, as the library's observer does to cancel a solve.
struct Impatient : Observer {
  void stage_started(const std::string& /*stage*/) override { count(); }
  void stage_finished(const std::string& /*stage*/, double /*seconds*/) override { count(); }
  void advanced(const std::string& /*stage*/, double /*fraction*/) override { count(); }
  void count() {
    if (calls_left-- == 0) throw Error(ExitCode::interrupted, "cancelled");
  }
  Index calls_left = -1;
};

TEST(Team, OneWorkerCancelsAnywhereAndTheSameContextsSolveAgain) {
  constexpr Index n = 16;
  const auto a = test_matrix(n, ScalarType::complex128);
  const MemorySource input(a.view());
  const EigOptions options{
      .type = ScalarType::complex128,
      .blocking = Blocking{.tile = 4, .wide_band = 4, .band = 2, .block = 4, .chunk = 4, .leaf = 4, .slab = 2}};
  const Resources resources{
      .device_bytes = 24 * kibibyte, .host_bytes = 48 * kibibyte, .scratch = testing::TempDir(), .checking_seed = 1};
  run_team(processes(), processes().size() == 1 ? 2 : 1, [&](Communicator& workers, int /*local_index*/) {
    const SolverPlan plan = plan_eig(input.info(), options, {resources, workers.size()});
    Impatient observer;
    Context context(resources, workers, observer);
    for (Index calls = 0;; calls += 5) {
      observer.calls_left = workers.rank() == calls % workers.size() ? calls : -1;
      Matrix<Complex128> vectors(n, n);
      MemorySink sink(vectors.view());
      SolverResult result;
      const Error error = error_of([&] {
        together(workers, [&] {
          result = solve_eig(context, input, [&](Index /*count*/) -> Sink& { return sink; }, options, plan);
        });
      });
      if (error.code() == ExitCode::interrupted) continue;
      ASSERT_EQ(error.code(), ExitCode::ok) << error.what();
      EXPECT_GT(calls, 20);
      workers.sum(vectors.data(), n * n);
      return expect_eigenpairs(a, MemorySource(vectors.view()), result);
    }
  });
}

TEST_F(Resuming, FromCheckpointsOfFormatVersion1) {
  for (const char* phase : {"dense_to_band", "narrow_band", "band_to_tridiagonal", "vectors"}) {
    fs::remove_all(directory);
    fs::copy(fs::path(STORED_CHECKPOINTS) / phase, directory, fs::copy_options::recursive);
    EXPECT_TRUE(describe(point()).starts_with(phase));
    EXPECT_TRUE(run(ScalarType::complex64, false));
  }
}

TEST(BlockCyclic, TheDirectMethodAgreesWithScalapackOnACallersMatrix) {
  using T = Complex128;
  const Index n = 150;
  const auto whole = test_matrix(n, scalar_type<T>);
  const ScalapackPlan oracle = plan_scalapack(n, scalar_type<T>, processes().size());
  std::array matrices{oracle.layout(processes().rank(), scalar_type<T>),
                      oracle.layout(processes().rank(), scalar_type<T>)};
  Matrix<T> a(matrices[0].local.rows, matrices[0].local.cols);
  Matrix<T> z = a;
  matrices[0].local = a.view();
  matrices[1].local = z.view();

  SolverResult result;
  with_distributed_matrices(processes(), matrices, [&](Communicator& ranks, auto shared) {
    if (ranks.rank() == 0) shared[0]->write(0, 0, whole.view());
    ranks.barrier();
    const Resources resources{.device_bytes = mebibyte, .host_bytes = 4 * mebibyte};
    const EigOptions options{.type = scalar_type<T>, .method = Method::direct};
    Observer silent;
    Context context(resources, ranks, silent);
    const SolverPlan plan = plan_eig(shared[0]->info(), options, {resources, ranks.size()});
    result = solve_eig(context, *shared[0], [&](Index /*count*/) -> Sink& { return *shared[1]; }, options, plan);
    ranks.barrier();
    if (ranks.rank() == 0) expect_eigenpairs(whole, *shared[1], result);
  });

  const auto expected = solve_with_scalapack(processes(), oracle, a.view(), z.view());
  for (Index k = 0; k < n; ++k) EXPECT_NEAR(result.values.at(k), expected[k], result.check.bound * result.norm);
}

}  // namespace
}  // namespace eigenstream
