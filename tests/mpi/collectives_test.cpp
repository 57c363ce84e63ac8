// Collectives on device memory, over every transport that the processes and the device allow.
#include "ooc/tiles/collectives.hpp"

#include "ooc/algebra/algebra.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/units.hpp"
#include "tests/mpi/processes.hpp"

namespace eigenstream {
namespace {

/// The budgets are so small that most shipments take several rounds.
void on_each_transport(const std::function<void(Context&)>& work) {
  const char* const device = std::getenv("EIGENSTREAM_TEST_DEVICE");
  const bool cuda = device != nullptr && std::string_view(device) == "cuda";
  std::vector transports{Transport::mpi};
  if (processes().size() == 1) transports.push_back(Transport::threads);
  if (cuda && processes().size() > 1 && std::getenv("NCCL_HOSTID") != nullptr) transports.push_back(Transport::nccl);
  for (const Transport transport : transports) {
    const Error error = error_of([&] {
      run_team(processes(), processes().size() == 1 ? 3 : 1, [&](Communicator& workers, int /*local_index*/) {
        Observer silent;
        Context context({.kind = cuda ? DeviceKind::cuda : DeviceKind::cpu,
                         .device_bytes = 16 * mebibyte,
                         .host_bytes = 2 * mebibyte,
                         .checking_seed = workers.rank(),
                         .transport = transport},
                        workers, silent);
        together(workers, [&] { work(context); });
      });
    });
    EXPECT_TRUE(error.code() == ExitCode::ok || says(error, "the planned failure")) << error.what();
  }
}

Matrix<double> numbered(Index rows, Index cols, double factor) {
  Matrix<double> matrix(rows, cols);
  for (Index k = 0; k < rows * cols; ++k) matrix.data()[k] = factor * static_cast<double>(k + 1);
  return matrix;
}

bool holds(Context& context, AnyView on_device, double factor) {
  Matrix<double> got(on_device.rows, on_device.cols);
  context.get(on_device, got.view());
  return std::equal(got.data(), got.data() + got.rows() * got.cols(), numbered(got.rows(), got.cols(), factor).data());
}

TEST(Collectives, BroadcastAndSumAnyShape) {
  on_each_transport([](Context& context) {
    const int rank = context.workers().rank();
    const int size = context.workers().size();
    for (const auto& [rows, cols] : {std::pair{1, 1}, {37, 5}, {1000, 41}, {999, 64}, {40001, 1}}) {
      // Only some workers' matrices are contiguous.
      const Allocated<OneMatrix> buffer(context, rows + 8 * (rank % 2), cols, ScalarType::float64);
      const AnyView matrix = buffer.matrix.row_range({0, rows});
      context.put(numbered(rows, cols, rank + 1).view(), matrix);
      copy(context.compute(), matrix, matrix, 2);
      sum_over_workers(context, matrix);
      EXPECT_TRUE(holds(context, matrix, size * (size + 1))) << rows;

      context.put(numbered(rows, cols, rank + 1).view(), matrix);
      const Index before = context.usage().network;
      broadcast(context, context.compute(), matrix, size - 1);
      copy(context.compute(), matrix, matrix, rank + 1);
      EXPECT_TRUE(holds(context, matrix, size * (rank + 1))) << rows;
      EXPECT_EQ(context.usage().network - before, rank == size - 1 ? 0 : rows * cols * 8);
    }
  });
}

TEST(Collectives, OneFailureEndsEveryWorker) {
  on_each_transport([](Context& context) {
    const Allocated<OneMatrix> buffer(context, 300, 100, ScalarType::float64);
    fill_zero(context.compute(), buffer.matrix);
    sum_over_workers(context, buffer.matrix);
    if (context.workers().rank() == 1) throw machine_error("the planned failure");
    sum_over_workers(context, buffer.matrix);
    ADD_FAILURE() << "a sum ended without one of the workers";
  });
}

}  // namespace
}  // namespace eigenstream
