// Matrices from data and their projections, under any blocking, budget and number of workers, in the checking mode.
#include <gtest/gtest.h>

#include <atomic>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "solver/form/packed_product.hpp"
#include "solver/load/composed.hpp"
#include "solver/vectors/projection.hpp"
#include "tests/support/harness.hpp"

namespace eigenstream::testing {
namespace {

struct FormedProjection {
  SolverResult result;
  Dense projected;
};

/// `surveyed` is called between the survey of the data and the solve.
FormedProjection project_formed(
    const Source& data, const FormOptions& form, const Dense& y, Trial run,
    const std::function<void()>& surveyed = [] {}) {
  const Composition composition(data, form);
  EigOptions& options = run.options;
  options.type = y.type();
  options.vectors = false;
  options.formation = composition.formation();
  options.projected = y.cols();
  const SolverPlan plan = plan_eig(composition.matrix(), options, {run.resources, run.workers});
  FormedProjection found{.projected = Dense(y.rows(), y.cols(), y.type())};
  SelfCommunicator process;
  run_team(process, run.workers, [&](Communicator& workers, int /*local_index*/) {
    Observer observer;
    Context context(run.resources, workers, observer);
    const Composed composed(context, composition, Triangle::both, y.type());
    surveyed();
    Projection projection(y.view());
    const auto open = [&](Index count) -> Sink& { return projection.open(count); };
    SolverResult result = solve_eig(context, composed.matrix(), open, options, plan, nullptr, nullptr, &projection);
    AnyMatrix projected = projection.finish(workers);
    if (workers.rank() != 0) return;
    found.result = std::move(result);
    convert(projected.view(), found.projected.view());
  });
  return found;
}

Dense gaussian_kernel(const Dense& x, double gamma) {
  Dense a(x.rows(), x.rows(), make_scalar_type(is_complex_type(x.type()), false));
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) {
      double distance = 0;
      for (Index k = 0; k < x.cols(); ++k) distance += abs2(x.get(i, k) - x.get(j, k));
      a.set(i, j, std::exp(-gamma * distance));
    }
  }
  return a;
}

TEST(Form, ProjectionsOfGramAndKernelMatricesKeepTheirMoments) {
  for (std::uint64_t seed = 0; seed < 48; ++seed) {
    const ScalarType type = all_types[seed % 4];
    Dice dice(seed, type);
    const Index n = dice.between(1, 110);
    const bool kernel = seed % 3 == 0;
    const Dense x = gaussian(n, dice.between(1, kernel ? 4 : 300), type, seed);
    // A narrow kernel takes its distances from differences, and a wide one from products.
    const FormOptions form{.recipe = kernel ? Recipe::rbf : Recipe::gram, .gamma = seed < 24 ? 0.1 : 30};
    const Dense y = gaussian(n, dice.between(1, 70), type, seed + 1000);
    const Blocking blocking = dice.blocking();
    Trial run{.options = {.method = Method::direct, .blocking = blocking}, .workers = narrow(dice.between(1, 4))};
    const ProblemSize problem{.n = n,
                              .type = type,
                              .vectors = n,
                              .workers = run.workers,
                              .formation = {form.recipe, x.cols()},
                              .projected = y.cols()};
    run.resources = test_resources(tight_budget(problem, blocking, dice.between(1, 4)), seed);
    const auto [result, projected] = project_formed(MemorySource(x.view()), form, y, run);
    EXPECT_TRUE(result.check.passed) << "seed " << seed;

    // Yᴴ·Aᵖ·Y is (Zᴴ·Y)ᴴ·Λᵖ·(Zᴴ·Y), whatever the vectors' signs.
    const Dense a = kernel ? gaussian_kernel(x, form.gamma) : product(Op::plain, x, Op::adjoint, x);
    const Dense values = diagonal(result.values, a.type());
    Dense power = y.as(a.type());
    Dense weighted = projected.as(a.type());
    double limit = accuracy_bound(n, type) * static_cast<double>(n + 20);
    for (int p = 0; p < 3; ++p, limit *= result.values.back()) {
      const auto errors = column_errors(product(Op::adjoint, projected, Op::plain, weighted),
                                        product(Op::adjoint, y, Op::plain, power), std::vector<double>(y.cols(), 1));
      EXPECT_LE(std::ranges::max(errors), limit) << "seed " << seed << ", power " << p;
      power = product(Op::plain, a, Op::plain, power);
      weighted = product(Op::plain, values, Op::plain, weighted);
    }
  }
}

template <std::floating_point R>
void expect_packed_product(std::uint64_t seed) {
  constexpr ScalarType type = scalar_type<R>;
  Dice dice(seed, type);
  const Index n = dice.between(1, seed % 3 == 0 ? 2300 : 100);
  const Index markers = dice.between(1, 280);
  const Index count = ceil_div(n, 16);
  const Dense levels = gaussian(4, markers, type, seed);
  std::vector<std::uint32_t> words(count * markers);
  Dense z(n, markers, type);
  for (Index j = 0; j < markers; ++j) {
    for (Index i = 0; i < n; ++i) {
      const Index code = dice.between(0, 3);
      words[j * count + i / 16] |= static_cast<std::uint32_t>(code) << 2 * (i % 16);
      z.set(i, j, levels.get(code, j));
    }
  }
  const Dense x = gaussian(n, dice.between(1, 40), type, seed + 1);
  Dense inner(markers, x.cols(), type);
  Dense y(n, x.cols(), type);
  cpu::add_packed_product<R>({{words.data(), count, markers, count}, levels.view().as<R>()}, x.view().as<R>(),
                             inner.view().as<R>(), y.view().as<R>());
  const Dense exact = product(Op::plain, z, Op::plain, product(Op::adjoint, z, Op::plain, x));
  const auto errors = column_errors(y, exact, std::vector<double>(x.cols(), 1));
  const auto lengths = column_errors(exact, exact, std::vector<double>(x.cols()));
  EXPECT_LE(std::ranges::max(errors), 30 * epsilon_of(type) * std::ranges::max(lengths)) << "seed " << seed;
}

TEST(Form, PackedGenotypesMultiplyAsUnpackedOnesDo) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    expect_packed_product<float>(seed);
    expect_packed_product<double>(seed);
  }
}

/// Gets one entry wrong in the first reading after spoil().
class OnceWrong final : public Source {
 public:
  explicit OnceWrong(const Dense& data) : source_(data.view()) {}
  const MatrixInfo& info() const override { return source_.info(); }
  void read(Index row, Index col, AnyView block) const override {
    source_.read(row, col, block);
    // Its square stays, and so does the trace.
    if (!block.empty() && spoiled_.exchange(false)) block.as<double>()(0, 0) *= -1;
  }
  void spoil() { spoiled_ = true; }

 private:
  MemorySource source_;
  mutable std::atomic<bool> spoiled_ = false;
};

TEST(Form, TheProbesOfTheDataCatchAWrongMatrix) {
  const Dense x = gaussian(90, 200, ScalarType::float64, 1);
  OnceWrong data(x);
  try {
    project_formed(data, {.recipe = Recipe::gram}, gaussian(90, 1, x.type(), 2), {}, [&] { data.spoil(); });
    ADD_FAILURE() << "the wrong matrix was solved";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ExitCode::check) << error.what();
  }
}

}  // namespace
}  // namespace eigenstream::testing
