#include "batch/dense/cuda/cusolver.hpp"

#include <cusolverDn.h>

#include "ooc/core/error.hpp"

namespace eigenstream::batch {
namespace {

/// One routine's arguments, and the sizes of its two workspaces.
class CusolverCall {
 public:
  CusolverCall(cuda::CudaQueue& queue, const core::Recipe& recipe, Index count)
      : handle_(queue.solver()),
        recipe_(recipe),
        count_(count),
        m_(recipe.rows),
        n_(recipe.cols),
        real_(is_single(recipe.type) ? CUDA_R_32F : CUDA_R_64F),
        type_(!is_complex_type(recipe.type) ? real_ : (is_single(recipe.type) ? CUDA_C_32F : CUDA_C_64F)),
        mode_(recipe.vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR) {
    cuda::check(measure(), "size a workspace");
  }

  /// The pivots of an LU come first.
  Index pivot_bytes() const { return recipe_.solves() ? round_up(n_ * Index{sizeof(Index)}, arena_alignment) : 0; }
  Index device_bytes() const { return pivot_bytes() + narrow<Index>(device_); }

  void run(cuda::CudaQueue& queue, core::LibraryOperands operands, int* info, std::byte* workspace) const {
    std::vector<std::byte> host(host_);
    const Index size = size_of(recipe_.type);
    const auto item = [](void* first, Index k, Index bytes) { return static_cast<std::byte*>(first) + k * bytes; };
    for (Index k = 0; k < count_; ++k) {
      std::byte* a = item(operands.a, k, m_ * n_ * size);
      if (recipe_.solves()) {
        auto* pivots = reinterpret_cast<std::int64_t*>(workspace);
        cuda::check(cusolverDnXgetrf(handle_, nullptr, n_, n_, type_, a, n_, pivots, type_, workspace + pivot_bytes(),
                                     device_, host.data(), host_, info + k),
                    "run Xgetrf");
        cuda::check(cusolverDnXgetrs(handle_, nullptr, CUBLAS_OP_N, n_, recipe_.sides, type_, a, n_, pivots, type_,
                                     item(operands.second, k, n_ * recipe_.sides * size), n_, info + k),
                    "run Xgetrs");
        continue;
      }
      std::byte* values = item(operands.values, k, n_ * (is_single(recipe_.type) ? 4 : 8));
      if (recipe_.problem == Problem::svd) {
        std::byte* vh = item(operands.second, k, recipe_.vectors ? n_ * n_ * size : 0);
        cuda::check(cusolverDnXgesvd(handle_, nullptr, job('O'), job('S'), m_, n_, type_, a, m_, real_, values, type_,
                                     a, m_, type_, vh, n_, type_, workspace, device_, host.data(), host_, info + k),
                    "run Xgesvd");
        continue;
      }
#if CUSOLVER_VERSION >= 11701
      cuda::check(cusolverDnXsyevBatched(handle_, nullptr, mode_, CUBLAS_FILL_MODE_LOWER, n_, type_, a, n_, real_,
                                         values, type_, workspace, device_, host.data(), host_, info, count_),
                  "run XsyevBatched");
      break;
#else
      cuda::check(cusolverDnXsyevd(handle_, nullptr, mode_, CUBLAS_FILL_MODE_LOWER, n_, type_, a, n_, real_, values,
                                   type_, workspace, device_, host.data(), host_, info + k),
                  "run Xsyevd");
#endif
    }
    if (!host.empty()) queue.synchronize();
  }

 private:
  signed char job(signed char with_vectors) const { return recipe_.vectors ? with_vectors : 'N'; }

  cusolverStatus_t measure() {
    if (recipe_.solves()) {
      return cusolverDnXgetrf_bufferSize(handle_, nullptr, n_, n_, type_, nullptr, n_, type_, &device_, &host_);
    }
    if (recipe_.problem == Problem::svd) {
      return cusolverDnXgesvd_bufferSize(handle_, nullptr, job('O'), job('S'), m_, n_, type_, nullptr, m_, real_,
                                         nullptr, type_, nullptr, m_, type_, nullptr, n_, type_, &device_, &host_);
    }
#if CUSOLVER_VERSION >= 11701
    return cusolverDnXsyevBatched_bufferSize(handle_, nullptr, mode_, CUBLAS_FILL_MODE_LOWER, n_, type_, nullptr, n_,
                                             real_, nullptr, type_, &device_, &host_, count_);
#else
    return cusolverDnXsyevd_bufferSize(handle_, nullptr, mode_, CUBLAS_FILL_MODE_LOWER, n_, type_, nullptr, n_, real_,
                                       nullptr, type_, &device_, &host_);
#endif
  }

  cusolverDnHandle_t handle_;
  const core::Recipe& recipe_;
  Index count_;
  Index m_;
  Index n_;
  cudaDataType real_;
  cudaDataType type_;
  cusolverEigMode_t mode_;
  std::size_t device_ = 0;
  std::size_t host_ = 0;
};

}  // namespace

Index cusolver_bytes(cuda::CudaQueue& queue, const core::Recipe& recipe, Index count) {
  return CusolverCall(queue, recipe, count).device_bytes();
}

void call_cusolver(cuda::CudaQueue& queue, const core::Recipe& recipe, Index count, core::LibraryOperands operands,
                   int* info, std::span<std::byte> workspace) {
  CusolverCall(queue, recipe, count).run(queue, operands, info, workspace.data());
}

}  // namespace eigenstream::batch
