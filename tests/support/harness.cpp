#include "tests/support/harness.hpp"

#include <fmt/core.h>
#include <omp.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <numeric>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/io/resident.hpp"
#include "ooc/tiles/context.hpp"
#include "solver/plan/direct_cost.hpp"
#include "solver/state/checkpoints.hpp"
#include "solver/tall/tall.hpp"

namespace eigenstream::testing {
namespace {

bool has_positive_largest_entries(const Dense& vectors) {
  // Entries of equal size may come out in either order after rounding.
  const double slack = 1 - 16 * epsilon_of(vectors.type());
  for (Index j = 0; j < vectors.cols(); ++j) {
    double largest = 0;
    double largest_positive = 0;
    for (Index i = 0; i < vectors.rows(); ++i) {
      const Complex128 entry = vectors.get(i, j);
      largest = std::max(largest, abs2(entry));
      if (entry.im == 0 && entry.re > 0) largest_positive = std::max(largest_positive, abs2(entry));
    }
    if (largest_positive < slack * largest) return false;
  }
  return true;
}

class TransposedCopy final : public Source {
 public:
  explicit TransposedCopy(const Dense& matrix) : copy_(transposed(matrix, false)), source_(copy_.view()) {}
  const MatrixInfo& info() const override { return source_.info(); }
  void read(Index row, Index col, AnyView block) const override { source_.read(row, col, block); }

 private:
  Dense copy_;
  MemorySource source_;
};

/// A copy of the trial's matrix, which the device may fetch for itself only if the trial is pinned or resident.
class TrialSource final : public Source, public MaybeResident {
 public:
  TrialSource(const Dense& matrix, const Trial& run)
      : source_(matrix.view()),
        pages_(matrix.rows() * matrix.cols() * size_of(matrix.type())),
        pinner_(run.pinned ? make_device(test_resources(mebibyte)) : nullptr) {
    if (run.resident != Grain::none) copy_to_device(matrix, run.resident == Grain::rows);
    if (!pinner_) return;
    pinned_ = {pages_.bytes().data(), matrix.rows(), matrix.cols(), matrix.rows(), matrix.type()};
    convert(matrix.view(), pinned_);
    pinner_->pin(pages_.bytes());
  }
  ~TrialSource() override {
    if (pinner_) pinner_->unpin(pages_.bytes());
  }
  TrialSource(const TrialSource&) = delete;
  TrialSource& operator=(const TrialSource&) = delete;

  const MatrixInfo& info() const override { return source_.info(); }
  void read(Index row, Index col, AnyView block) const override { source_.read(row, col, block); }
  AnyConstView entries() const override { return pinned_; }
  ResidentMatrix on_device_of(const Resources& /*worker*/) const override { return resident_; }

 private:
  void copy_to_device(const Dense& matrix, bool by_rows) {
    const Dense stored = by_rows ? transposed(matrix, false) : matrix;
    holder_ = make_device(test_resources(mebibyte + (2 * std::ssize(pages_.bytes()))));
    resident_ = {{holder_->arena().data(), stored.rows(), stored.cols(), stored.rows(), stored.type()}, by_rows};
    holder_->queue(Lane::upload).copy(stored.view(), resident_.stored);
    holder_->synchronize();
  }

  MemorySource source_;
  Pages pages_;
  std::unique_ptr<Device> pinner_;
  AnyView pinned_;
  std::unique_ptr<Device> holder_;
  ResidentMatrix resident_;
};

using Attempt = std::function<SolverResult(Context&, Checkpoints*)>;

/// `plan` is called before each attempt.
void run_trial(const Trial& run, Outcome& outcome, const std::function<SolverPlan(ResumePoint, const Machine&)>& plan,
               const Attempt& attempt) {
  const auto directory = std::filesystem::temp_directory_path() / fmt::format("eigenstream_trial_{}", getpid());
  SelfCommunicator process;
  ResumePoint point;
  for (int number = 0;; ++number) {
    const int worker_count = 1 + (run.workers - 1 + number) % std::max(run.workers, 3);
    outcome.plan = plan(point, {run.resources, worker_count});
    const auto turn = number + run.resources.checking_seed.value_or(0) + outcome.plan.blocking.tile;
    std::atomic<int> signal = 0;
    const auto work = [&](Communicator& workers, int /*local_index*/) {
      Observer observer;
      Resources resources = run.resources;
      resources.transport = turn % 2 == 0 ? Transport::threads : Transport::mpi;
      Context context(resources, workers, observer);
      std::optional<CheckpointStore> store;
      std::optional<Checkpoints> checkpoints;
      if (run.interrupted) {
        checkpoints.emplace(
            store.emplace(workers, directory, JobIdentity{}), StopOptions{.checkpoint_every = {}, .signal = &signal},
            [&] { return std::make_unique<MemorySource>(outcome.vectors.view()); },
            [&](const std::string& line) {
              if (line.starts_with("warning")) throw Error(ExitCode::check, line);
              signal = SIGUSR1;
            },
            [&] { return std::make_unique<TransposedCopy>(outcome.vh_transposed); });
      }
      SolverResult result = attempt(context, checkpoints ? &*checkpoints : nullptr);
      if (workers.rank() != 0) return;
      outcome.result = std::move(result);
      outcome.usage = context.usage();
    };
    try {
      run_team(process, worker_count, work);
      return remove_checkpoint(directory);
    } catch (const Error& error) {
      constexpr int far_too_many = 100;
      if (error.code() != ExitCode::interrupted || number > far_too_many) {
        remove_checkpoint(directory);
        throw;
      }
    }
    point = resume_point(inspect_checkpoint(directory, {}).value().numbers);
    outcome.stops.insert(point.phase);
  }
}

/// Collects what a result misses.
class Findings {
 public:
  void at_most(const char* what, double value, double limit) {
    if (!(value <= limit)) text += fmt::format("{} is {:.3g}, over {:.3g}; ", what, value, limit);
  }
  void require(bool condition, const char* otherwise) {
    if (!condition) text += fmt::format("{}; ", otherwise);
  }

  void judge_values(const Trial& run, const Outcome& outcome, const std::vector<double>& expected, double limit) {
    const SolverResult& result = outcome.result;
    require(std::ssize(result.values) == result.indices.size(), "the values do not match their indices");
    for (Index i = 0; i < result.indices.size() && text.empty(); ++i) {
      at_most("a value's error", std::fabs(result.values[i] - expected[result.indices.begin + i]), limit);
    }
    if (!result.check.passed) {
      text += fmt::format("the solver's check failed ({:.3g}, {:.3g}); ", result.check.residual.value_or(0),
                          result.check.orthogonality.value_or(0));
    }
    at_most("device memory", static_cast<double>(outcome.usage.device_peak),
            static_cast<double>(run.resources.device_bytes));
    at_most("host memory", static_cast<double>(outcome.usage.host_peak), static_cast<double>(run.resources.host_bytes));
  }

  std::string text;
};

double bound_for(const Dense& matrix, const Trial& run) {
  return 50 * std::sqrt(static_cast<double>(std::max(matrix.rows(), matrix.cols()))) *
         epsilon_of(run.type.value_or(matrix.type()));
}

/// Of L⁻¹·A·L⁻ᴴ, by LAPACK in double precision.
std::vector<double> generalized_values(const Dense& a, const Dense& b) {
  Dense c = a.as(ScalarType::complex128);
  Dense l = b.as(ScalarType::complex128);
  if (cpu::factor_cholesky(l.view())) throw std::logic_error("the test's overlap matrix is not positive definite");
  cpu::solve_triangular(true, Op::plain, l.view(), c.view());
  cpu::solve_triangular(false, Op::adjoint, l.view(), c.view());
  return reference_values(c);
}

std::string generalized_faults(const Dense& a, const Trial& run, const Outcome& outcome) {
  const Dense& b = *run.overlap;
  const auto expected = generalized_values(a, b);
  const auto of_b = reference_values(b);
  const double condition = of_b.back() / of_b.front();
  const double a_norm = reference_singular_values(a).front();
  const double plain = bound_for(a, run);
  const double bound = std::min(plain * condition, std::max(plain, std::cbrt(epsilon_of(run.type.value_or(a.type())))));
  Findings found;
  found.judge_values(run, outcome, expected, bound * std::max(-expected.front(), expected.back()));
  const Pass& pass = outcome.result.passes.at(0);
  found.require(pass.scaled != 0 || (0.3 * condition < pass.condition && pass.condition < (1 + bound) * condition),
                "the estimate of the condition number is off");
  if (!run.options.vectors) return found.text;

  const Dense& z = outcome.vectors;
  const Dense bz = product(Op::plain, b, Op::plain, z);
  const std::vector<double>& values = outcome.result.values;
  const auto residuals = column_errors(product(Op::plain, a, Op::plain, z), bz, values);
  const auto lengths = column_errors(z, z, std::vector<double>(values.size()));
  for (std::size_t j = 0; j < values.size() && found.text.empty(); ++j) {
    found.at_most("a residual", residuals[j], bound * (a_norm + std::fabs(values[j]) * of_b.back()) * lengths[j]);
  }
  found.at_most("the loss of B-orthogonality", distance_from_identity(product(Op::adjoint, z, Op::plain, bz)), bound);
  found.require(has_positive_largest_entries(z), "a largest entry is not positive");
  return found.text;
}

}  // namespace

Index tight_budget(const ProblemSize& problem, const Blocking& blocking, Index tiles) {
  const bool tall = problem.singular() && blocking.panel > 0;
  const DirectFootprint needs = direct_footprint(tall ? triangle_problem(problem) : problem, blocking);
  const TallFootprint around = tall ? tall_footprint(problem, blocking.panel) : TallFootprint{};
  Index bytes = 0;
  for (const auto& stage : {needs.overlap, needs.dense_to_band, needs.narrow_band, needs.tridiagonal, needs.tree,
                            needs.slabs, around.qr, around.vectors}) {
    bytes = std::max(bytes, stage.with_tiles(tiles));
  }
  return bytes + bytes / (library_divisor - 1) + kibibyte;
}

Blocking Dice::blocking() {
  const Index band = between(2, 12);
  const Index block = band * between(1, 3);
  Blocking sizes{.tile = between(3, 40),
                 .wide_band = band * between(1, 4),
                 .band = band,
                 .block = block,
                 .chunk = block * between(1, 3),
                 .leaf = between(2, 12),
                 .slab = between(8, 50),
                 .slab_copies = between(1, 2),
                 .panels_held = between(1, 4),
                 .look_ahead = between(0, 1) == 1};
  sizes.narrowing_convoy = between(0, 2) == 0 ? 0 : band * std::gcd(sizes.chunk / band, between(1, 6));
  sizes.chase_convoy = between(0, 2) == 0 ? 0 : std::gcd(sizes.chunk, 6 * between(1, 4));
  return sizes;
}

Resources test_resources(Index device_bytes, std::optional<std::uint64_t> seed) {
  static const int threads = omp_get_max_threads();
  const char* device = std::getenv("EIGENSTREAM_TEST_DEVICE");
  const bool cuda = device != nullptr && std::string_view(device) == "cuda";
  return {.kind = cuda ? DeviceKind::cuda : DeviceKind::cpu,
          .device_bytes = device_bytes,
          .host_bytes = 2 * gibibyte,
          .threads = seed ? 1 : threads,
          .scratch = std::filesystem::temp_directory_path(),
          .checking_seed = seed};
}

Outcome solve(const Dense& matrix, Trial run) {
  EigOptions& options = run.options;
  options.type = run.type.value_or(matrix.type());
  options.generalized = run.overlap != nullptr;
  const TrialSource source(matrix, run);
  const MemorySource b((run.overlap != nullptr ? *run.overlap : matrix).view());
  Outcome outcome;
  std::optional<MemorySink> sink;
  const auto plan = [&](ResumePoint point, const Machine& machine) {
    options.resume = point;
    return plan_eig(source.info(), options, machine);
  };
  run_trial(run, outcome, plan, [&](Context& context, Checkpoints* checkpoints) {
    const auto open_vectors = [&](Index count) -> Sink& {
      if (context.workers().rank() == 0 && !sink) {
        outcome.vectors = Dense(matrix.rows(), count, options.type);
        sink.emplace(outcome.vectors.view());
      }
      context.workers().barrier();
      return *sink;
    };
    Overlap overlap{b};
    return solve_eig(context, source, open_vectors, options, outcome.plan, checkpoints,
                     options.generalized ? &overlap : nullptr);
  });
  return outcome;
}

std::string faults(const Dense& matrix, const Trial& run, const Outcome& outcome, std::vector<double> expected) {
  if (run.overlap != nullptr) return generalized_faults(matrix, run, outcome);
  if (expected.empty()) expected = reference_values(matrix);
  const double norm = std::max(std::fabs(expected.front()), std::fabs(expected.back()));
  const double bound = bound_for(matrix, run);
  const double limit = std::max(bound, run.options.limits.tolerance.value_or(0)) * norm;
  Findings found;
  found.judge_values(run, outcome, expected, limit);
  found.require(std::ranges::is_sorted(outcome.result.values), "the values are out of order");
  if (!run.options.vectors) return found.text;
  found.at_most("the residual", largest_residual(matrix, outcome.result.values, outcome.vectors), limit);
  found.at_most("the loss of orthogonality", loss_of_orthogonality(outcome.vectors), bound);
  found.require(has_positive_largest_entries(outcome.vectors), "a largest entry is not positive");
  return found.text;
}

Outcome decompose(const Dense& matrix, Trial run) {
  SvdOptions& options = run.svd;
  options.type = run.type.value_or(matrix.type());
  const TrialSource source(matrix, run);
  const Index count = options.largest.value_or(std::min(matrix.rows(), matrix.cols()));
  Outcome outcome{.vectors = Dense(matrix.rows(), options.left ? count : 0, options.type),
                  .vh_transposed = Dense(matrix.cols(), options.right ? count : 0, options.type)};
  MemorySink u(outcome.vectors.view());
  MemorySink vh(outcome.vh_transposed.view());
  const auto plan = [&](ResumePoint point, const Machine& machine) {
    options.resume = point;
    return plan_svd(source.info(), options, machine);
  };
  run_trial(run, outcome, plan, [&](Context& context, Checkpoints* checkpoints) {
    return solve_svd(context, source, {&u, &vh}, options, outcome.plan, checkpoints);
  });
  return outcome;
}

std::string svd_faults(const Dense& matrix, const Trial& run, const Outcome& outcome, std::vector<double> expected) {
  if (expected.empty()) expected = reference_singular_values(matrix);
  const double bound = bound_for(matrix, run);
  const double limit = std::max(bound, run.svd.limits.tolerance.value_or(0));
  Findings found;
  found.judge_values(run, outcome, expected, limit * expected.front());
  std::vector<double> values = outcome.result.values;
  found.require(std::ranges::is_sorted(values, std::greater{}) && values.back() >= 0, "the values are out of order");

  // Scaled to a norm of 1, since one side alone is judged by squares.
  const double scale = expected.front() > 0 ? 1 / expected.front() : 1;
  const Dense a = matrix.as(make_scalar_type(is_complex_type(matrix.type()), false)).times(scale);
  for (double& value : values) value = std::pow(value * scale, run.svd.left && run.svd.right ? 1 : 2);
  const Dense& u = outcome.vectors;
  const Dense v = transposed(transposed(outcome.vh_transposed, false), true);
  const auto judge = [&](const Dense& own, const Dense& other, Op op, Op back) {
    if (own.cols() == 0) return;
    const Dense image = product(op, a, Op::plain, other.cols() > 0 ? other : product(back, a, Op::plain, own));
    found.at_most("a residual", std::ranges::max(column_errors(image, own, values)), limit);
    found.at_most("a loss of orthogonality", loss_of_orthogonality(own), bound);
  };
  judge(u, v, Op::plain, Op::adjoint);
  judge(v, u, Op::adjoint, Op::plain);
  found.require(has_positive_largest_entries(run.svd.left ? u : v), "a largest entry is not positive");
  return found.text;
}

std::string refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() == ExitCode::usage) return error.what();
    throw;
  }
  return "(nothing was refused)";
}

}  // namespace eigenstream::testing
