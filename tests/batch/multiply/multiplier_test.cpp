// The multiplier as a library, with frames in any layout and queues in any legal order.
#include "batch/multiply/multiplier.hpp"

#include <gtest/gtest.h>

#include "ooc/core/error.hpp"
#include "tests/batch/arrays.hpp"
#include "tests/batch/engine.hpp"

namespace eigenstream::batch {
namespace {

TEST(BatchLibrary, AMultiplierServesFramesOfAnyWidthAroundOtherJobs) {
  std::uint64_t seed = 0;
  for (const Form form : {Form::by_rows, Form::by_columns, Form::gaps}) {
    Engine engine(++seed);
    const Array fixed({1, 13, 10}, Form::by_columns, 7);
    const Order order = form == Form::by_columns ? Order::column_major : Order::row_major;
    Multiplier multiplier(engine.context, MemorySource(View<const double>{fixed.numbers.data(), 13, 10, 13}),
                          {.order = order, .verify = Verify::full});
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
