// What only the library can be asked: stacks in memory of any layout, queues in any legal order, and a check that
// fails. The values themselves are judged by NumPy in the tests of the commands.
#include <gtest/gtest.h>

#include <random>

#include "batch/dense/batch.hpp"
#include "batch/dense/core/check.hpp"
#include "batch/dense/plan.hpp"
#include "batch/multiply/multiplier.hpp"
#include "ooc/core/error.hpp"
#include "tests/batch/engine.hpp"

namespace eigenstream::batch {
namespace {

enum class Form : std::uint8_t { by_rows, by_columns, gaps, reversed };

/// Its entries depend on their indices and not on its form.
struct Array {
  Array(StackShape shape, Form form, std::uint64_t seed = 0)
      : numbers(shape.count * (shape.rows + 1) * (shape.cols + 1)) {
    view = dense_stack(numbers.data(), shape, form == Form::by_columns ? Order::column_major : Order::row_major);
    if (form == Form::gaps) view.strides = {(shape.rows + 1) * (shape.cols + 1), shape.cols + 1, 1};
    if (form == Form::reversed) {
      view = {view.items({shape.count - 1, shape.count}).data, view.type, shape, {-view.strides.item, shape.cols, 1}};
    }
    std::mt19937_64 random(seed);
    for (Index e = 0; e < shape.count * shape.item_entries(); ++e) entry(e) = std::ldexp(random() >> 11, -52) - 1;
  }
  Array(const Array&) = delete;

  double& operator()(Index k, Index i, Index j) const {
    return reinterpret_cast<double*>(view.data)[k * view.strides.item + i * view.strides.row + j * view.strides.col];
  }
  double& entry(Index e) const {
    return (*this)(e / view.shape.item_entries(), e / view.shape.cols % view.shape.rows, e % view.shape.cols);
  }
  bool operator==(const Array& other) const {
    for (Index e = 0; e < view.shape.count * view.shape.item_entries(); ++e) {
      if (entry(e) != other.entry(e)) return false;
    }
    return true;
  }

  std::vector<double> numbers;
  StackView view;
};

struct Decomposition {
  Decomposition(StackShape shape, Form form, std::uint64_t seed)
      : a(shape, form),
        u({shape.count, shape.rows, std::min(shape.rows, shape.cols)}, form, seed),
        s({shape.count, u.view.shape.cols, 1}, form, seed),
        vh({shape.count, u.view.shape.cols, shape.cols}, form, seed),
        status(shape.count, Status::overflow) {}

  Summary run(Context& context) { return svd(context, a.view, {u.view, s.view, vh.view, std::span(status)}); }

  Array a, u, s, vh;
  std::vector<Status> status;
};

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

TEST(BatchLibrary, WorksOnDeviceMemoryWhereItLies) {
  Engine engine(1);
  Context& context = engine.context;
  std::array<double, 16> numbers{0, 2, 4, 0, 1, 1, 1, 1};
  const Workspace memory(context, sizeof numbers);
  const View<double> there{reinterpret_cast<double*>(memory.memory().data()), 16, 1, 16};
  context.put(View<double>{numbers.data(), 16, 1, 16}, there);
  const auto stack = [](double* data) { return dense_stack(data, {2, 2, 2}, Order::row_major, Place::device); };
  const Summary summary = inverse(context, stack(there.data), {stack(there.data + 8)});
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
  EXPECT_THROW(inverse(engine.context, a.view, {}), Error);
  EXPECT_THROW(inverse(engine.context, a.view, {a.view.items({0, 3})}), Error);
  EXPECT_THROW(inverse(engine.context, a.view, {dense_stack(single.data(), {4, 3, 3})}), Error);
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

TEST(BatchLibrary, AMultiplierServesFramesOfAnyWidthAroundOtherJobs) {
  std::uint64_t seed = 0;
  for (const Form form : {Form::by_rows, Form::by_columns, Form::gaps}) {
    Engine engine(++seed);
    const Array fixed({1, 13, 10}, form, 7);
    const Order order = form == Form::by_columns ? Order::column_major : Order::row_major;
    Multiplier multiplier(engine.context, fixed.view, {.order = order, .verify = Verify::full});
    for (const auto& [count, width] : {std::pair{2, 300}, {70, 5}, {1, 1}}) {
      const Array frames({count, 10, width}, form, 8);
      const Array products({count, 13, width}, form);
      multiplier.multiply(frames.view, products.view);
      double worst = 0;
      for (Index e = 0; e < Index{13} * count * width; ++e) {
        double difference = products.entry(e);
        for (Index l = 0; l < 10; ++l) difference -= fixed(0, e / width % 13, l) * frames(e / width / 13, l, e % width);
        worst += std::abs(difference);
      }
      EXPECT_LT(worst, 1e-10);
      EXPECT_EQ(Decomposition({9, 3, 3}, form, 0).run(engine.context).failed, 0);
    }
    const Array misfit({1, 13, 2}, form);
    EXPECT_THROW(multiplier.multiply(misfit.view, misfit.view), Error);
  }
}

}  // namespace
}  // namespace eigenstream::batch
