#include "ooc/algebra/cuda/libraries.hpp"

#include <cusolverDn.h>
#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/device/cuda/queue.hpp"

namespace eigenstream::cuda {
namespace {

struct SvdWork {
  std::size_t device = 0;
  std::size_t host = 0;
};

/// Xgesvd and its workspace query begin with the same arguments.
template <class Routine, class... Rest>
cusolverStatus_t call_gesvd(Routine routine, Queue& queue, const cpu::DenseSvd& p, Rest... rest) {
  const signed char job = p.u.empty() ? 'N' : 'S';
  const AnyView& a = p.matrix;
  const cudaDataType type = data_type(a.type);
  return routine(CudaQueue::of(queue).solver(), nullptr, job, job, a.rows, a.cols, type, a.data, a.ld,
                 data_type(p.values.type), p.values.data, type, p.u.data, std::max(p.u.ld, a.rows), type, p.vh.data,
                 std::max(p.vh.ld, a.cols), type, rest...);
}

SvdWork gesvd_work(Queue& queue, const cpu::DenseSvd& problem) {
  SvdWork work;
  check(call_gesvd(cusolverDnXgesvd_bufferSize, queue, problem, &work.device, &work.host), "size Xgesvd's workspace");
  return work;
}

}  // namespace

void solve_triangular(Queue& queue, bool from_left, Op op, AnyConstView lower, AnyView x) {
  const auto solve = [&]<class Entry>(auto trsm, Entry one) {
    check(trsm(CudaQueue::of(queue).blas(), from_left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER,
               op == Op::plain ? CUBLAS_OP_N : CUBLAS_OP_C, CUBLAS_DIAG_NON_UNIT, narrow(x.rows), narrow(x.cols), &one,
               reinterpret_cast<const Entry*>(lower.data), narrow(lower.ld), reinterpret_cast<Entry*>(x.data),
               narrow(x.ld)),
          "solve a triangular system");
  };
  if (x.type == ScalarType::float32) solve(cublasStrsm, 1.0F);
  if (x.type == ScalarType::float64) solve(cublasDtrsm, 1.0);
  if (x.type == ScalarType::complex64) solve(cublasCtrsm, cuComplex{1, 0});
  if (x.type == ScalarType::complex128) solve(cublasZtrsm, cuDoubleComplex{1, 0});
}

Index svd_workspace_bytes(Queue& queue, const cpu::DenseSvd& problem) {
  return arena_alignment + narrow<Index>(gesvd_work(queue, problem).device);
}

void solve_svd(Queue& queue, const cpu::DenseSvd& problem, std::span<std::byte> workspace) {
  const SvdWork work = gesvd_work(queue, problem);
  std::vector<std::byte> host_work(work.host);
  int* device_info = reinterpret_cast<int*>(workspace.data());
  check(call_gesvd(cusolverDnXgesvd, queue, problem, workspace.data() + arena_alignment, work.device, host_work.data(),
                   work.host, device_info),
        "run Xgesvd");
  int info = 0;
  check(cudaMemcpyAsync(&info, device_info, sizeof info, cudaMemcpyDeviceToHost, CudaQueue::of(queue).stream()),
        "copy a status");
  queue.synchronize();
  if (info != 0) {
    throw Error(ExitCode::check, fmt::format("cuSOLVER's Xgesvd did not converge (info {})", info),
                "try --method direct");
  }
}

}  // namespace eigenstream::cuda
