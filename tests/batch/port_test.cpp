// That a stream of chunks keeps three under way, which is what overlaps a GPU's copies with its kernels.
#include "batch/port.hpp"

#include <gtest/gtest.h>

#include <set>

#include "tests/batch/engine.hpp"

namespace eigenstream::batch {
namespace {

TEST(BatchPorts, CopiesOverlapTheKernelsAndTilesTakeTurnsInThreePlaces) {
  constexpr Index chunks = 9;
  constexpr StackShape shape{chunks, 64, 1};
  bool left_late = false;
  bool came_early = false;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    SelfCommunicator self;
    Observer silent;
    Context context({.device_bytes = mebibyte, .host_bytes = mebibyte, .checking_seed = seed}, self, silent);
    std::vector<double> from(chunks * shape.rows);
    std::vector<double> to(from.size());
    for (Index k = 0; k < chunks; ++k) from[k * shape.rows] = static_cast<double>(k + 1);
    std::array ports{Port{.shape = shape, .input = dense_stack(from.data(), shape)},
                     Port{.shape = shape, .written = true, .output = dense_stack(to.data(), shape)}};
    for (Port& port : ports) choose_route(context, port, Takes::dense_rows);
    std::vector<const double*> inputs(chunks + 2, from.data());
    TileStream stream(context);
    for (Index k = 0; k < chunks; ++k) {
      const auto kernel = [&, k](Queue& queue, std::span<const StackView> operands, std::byte* /*record*/) {
        inputs[k] = reinterpret_cast<const double*>(operands[0].data);
        queue.copy(columns_of(operands[0]), columns_of(operands[1]));
        queue.run_on_host([&, k] {
          came_early |= *inputs[k + 2] == static_cast<double>(k + 3);
          left_late |= k >= 2 && to[(k - 2) * shape.rows] == 0;
        });
      };
      run_chunk(stream, ports, {k, k + 1}, kernel, 0);
    }
    stream.finish();
    EXPECT_EQ(to, from);
    EXPECT_EQ(std::ssize(std::set(inputs.begin(), inputs.begin() + chunks)), tiles_in_flight);
    EXPECT_EQ(context.usage().device_peak, tiles_in_flight * tile_bytes(ports, 1));
    EXPECT_EQ(context.usage().host_peak, 0);
  }
  EXPECT_TRUE(came_early) << "no chunk arrived before the kernel of the last but one";
  EXPECT_TRUE(left_late) << "every kernel waited for the download of the last chunk but one";
}

}  // namespace
}  // namespace eigenstream::batch
