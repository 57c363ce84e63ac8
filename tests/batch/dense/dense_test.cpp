// What only the library can be asked: stacks in memory of any layout, queues in any legal order, and a check that
// fails. The values themselves are judged by NumPy in the tests of the commands.
#include <gtest/gtest.h>

#include <random>

#include "batch/dense/batch.hpp"
#include "batch/dense/core/check.hpp"
#include "batch/dense/plan.hpp"
#include "ooc/core/error.hpp"
#include "tests/batch/arrays.hpp"
#include "tests/batch/engine.hpp"

namespace eigenstream::batch {
namespace {

TEST(BatchLibrary, ResultsDependOnNoLayoutOrderOfQueuesOrNumberOfWorkers) {
  for (std::uint64_t seed = 1; seed <= 16; ++seed) {
    std::mt19937_64 random(seed);
    const auto draw = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
    const StackShape shape{draw(seed % 3 == 0 ? 3 : 400), draw(seed % 3 == 0 ? 28 : 6), draw(seed % 3 == 0 ? 28 : 6)};
    Decomposition plain(shape, Form::by_rows, 0);
    Engine engine(std::nullopt);
    ASSERT_EQ(plain.run(engine.context).failed, 0);

    Decomposition other(shape, static_cast<Form>(seed % 4), seed);
    run_team(engine.self, static_cast<int>(draw(3)), [&](Communicator& workers, int /*index*/) {
      Context context(small_worker(seed), workers, engine.silent);
      const Summary summary = other.run(context);
      EXPECT_LE(summary.residual.value(), summary.bound);
      EXPECT_LE(context.usage().host_peak, context.resources().host_bytes);
    });
    EXPECT_TRUE(other.u == plain.u && other.s == plain.s && other.vh == plain.vh) << seed;
    EXPECT_EQ(std::ranges::count(other.status, Status::good), shape.count);
  }
}

TEST(BatchLibrary, TheStagesReadNothingUnwrittenInAnyLayout) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    const StackShape shape{3, seed % 2 == 0 ? 129 : 150, 137};
    Engine engine(seed, 48);
    Decomposition d(shape, static_cast<Form>(seed % 4), seed);
    const Options options{.triangle = Part::lower, .verify = Verify::full, .method = Method::direct};
    EXPECT_EQ(run(engine.context, Problem::svd, d.a.view, {}, {d.u.view, d.s.view, d.vh.view}, options).failed, 0);
    const Index n = d.s.view.shape.rows;
    for (Index e = 0; e < shape.count * shape.item_entries(); e += 101) {
      const Index k = e / shape.item_entries();
      double entry = 0;
      for (Index l = 0; l < n; ++l)
        entry += d.u(k, e / shape.cols % shape.rows, l) * d.s(k, l, 0) * d.vh(k, l, e % shape.cols);
      ASSERT_NEAR(entry, d.a.entry(e), 1e-12);
    }
    Decomposition square({3, n, n}, static_cast<Form>(seed % 4), seed);
    EXPECT_EQ(run(engine.context, Problem::eig, square.a.view, {}, {square.u.view, square.s.view}, options).failed, 0);
  }
}

TEST(BatchLibrary, WorksOnDeviceMemoryWhereItLies) {
  Engine engine(1);
  Context& context = engine.context;
  std::array<double, 16> numbers{0, 2, 4, 0, 1, 1, 1, 1};
  const Workspace memory(context, sizeof numbers);
  const View<double> there{reinterpret_cast<double*>(memory.memory().data()), 16, 1, 16};
  context.put(View<double>{numbers.data(), 16, 1, 16}, there);
  const auto stack = [](double* data) { return dense_stack(data, {2, 2, 2}, Order::row_major, Place::device); };
  const Summary summary = run(context, Problem::inverse, stack(there.data), {}, {stack(there.data + 8)});
  EXPECT_EQ(describe_failures(summary), "1 of 2 items failed: item 1 is singular to the working precision");
  EXPECT_EQ(context.usage().to_device, Index{sizeof numbers});
  context.get(there, View<double>{numbers.data(), 16, 1, 16});
  EXPECT_EQ(std::vector(&numbers[8], &numbers[12]), (std::vector{0.0, 0.25, 0.5, 0.0}));
  EXPECT_TRUE(std::isnan(numbers[15]));
}

TEST(BatchLibrary, TakesNoItemsAndRefusesOutputsThatDoNotFit) {
  Engine engine(1);
  EXPECT_EQ(Decomposition({0, 3, 2}, Form::by_rows, 0).run(engine.context).count, 0);
  const Array a({4, 3, 3}, Form::by_rows);
  std::vector<float> single(36);
  EXPECT_THROW(run(engine.context, Problem::inverse, a.view, {}, {}), Error);
  EXPECT_THROW(run(engine.context, Problem::inverse, a.view, {}, {a.view.items({0, 3})}), Error);
  EXPECT_THROW(run(engine.context, Problem::inverse, a.view, {}, {dense_stack(single.data(), {4, 3, 3})}), Error);
}

/// The status that the check gives one item's stored results.
Status verdict(const Decomposition& d, const Options& options) {
  const auto strided = [](const Array& array) {
    return core::Strided<double>{&array(0, 0, 0), 0, array.view.strides.row, 1};
  };
  Status status = Status::good;
  const core::Chunk<double> chunk{describe_work(Problem::svd, d.a.view, {}, options, DeviceKind::cpu).recipe,
                                  1,
                                  {&d.a(0, 0, 0), 0, d.a.view.strides.row, 1},
                                  {},
                                  strided(d.u),
                                  strided(d.vh),
                                  strided(d.s),
                                  &status};
  std::vector<Complex128> memory(64);
  core::Team<Index> team{.memory = reinterpret_cast<std::byte*>(memory.data())};
  team.start(chunk, 0);
  core::Check<core::Team<Index>, double>(team, chunk).run(core::Phase::whole);
  return status;
}

TEST(BatchLibrary, TheCheckFindsAnyOneWrongEntry) {
  Engine engine(std::nullopt);
  for (const Options& options : {Options{}, Options{.verify = Verify::full}, Options{.vectors = false}}) {
    for (Index wrong = -1; wrong < (options.vectors ? 4 + 20 + 16 : 2); ++wrong) {
      Decomposition d({1, 5, 4}, Form::by_rows, 0);
      d.run(engine.context);
      if (wrong >= 0)
        (wrong < 4 ? d.s.entry(wrong) : wrong < 24 ? d.u.entry(wrong - 4) : d.vh.entry(wrong - 24)) += 1e-11;
      EXPECT_EQ(verdict(d, options), wrong < 0 ? Status::good : Status::inaccurate) << wrong;
      EXPECT_EQ(std::isnan(d.s.entry(3)), wrong >= 0);
    }
  }
}

}  // namespace
}  // namespace eigenstream::batch
