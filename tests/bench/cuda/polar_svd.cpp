// cuSOLVER's SVD by the polar decomposition, as a peer.
#include <cusolverDn.h>

#include "ooc/device/cuda/queue.hpp"
#include "tests/bench/solver_bench.hpp"

namespace eigenstream::bench {

void solve_polar_svd(Queue& queue, const cpu::DenseSvd& p, std::span<std::byte> workspace) {
  const cudaDataType type = cuda::data_type(p.matrix.type);
  const auto call = [&](auto routine, auto... rest) {
    cuda::check(routine(cuda::CudaQueue::of(queue).solver(), nullptr, CUSOLVER_EIG_MODE_VECTOR, 1, p.matrix.rows,
                        p.matrix.cols, type, p.matrix.data, p.matrix.ld, cuda::data_type(p.values.type), p.values.data,
                        type, p.u.data, p.u.ld, type, p.vh.data, p.vh.ld, type, rest...),
                "run Xgesvdp");
  };
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  call(cusolverDnXgesvdp_bufferSize, &device_bytes, &host_bytes);
  Layout layout(workspace);
  const View<float> status = layout.take<float>(1, 1);
  std::vector<std::byte> host_work(host_bytes);
  double perturbation = 0;
  call(cusolverDnXgesvdp, layout.take_bytes(narrow<Index>(device_bytes)).data(), device_bytes, host_work.data(),
       host_bytes, reinterpret_cast<int*>(status.data), &perturbation);
  int info = 0;
  queue.copy(status, View<float>{reinterpret_cast<float*>(&info), 1, 1, 1});
  queue.synchronize();
  if (info != 0) throw Error(ExitCode::check, "Xgesvdp failed");
}

}  // namespace eigenstream::bench
